#include <Zydis/Zydis.h>

#include <algorithm>
#include <set>

#include "base/bytes.h"
#include "elf/code_walk.h"
#include "elf/stubs.h"

namespace ringside {
namespace {

constexpr size_t kMostInstructionsWalked = 20'000;

// The first address of each function with unwinding rules, from the index that linkers make.
void add_unwound_functions(const ElfFile& file, std::vector<uint64_t>& starts) {
  // Version 1, with 32-bit entries that count from the index's own address.
  constexpr std::string_view kUsualHead = "\x01\x1b\x03\x3b";
  const Section* section = file.section(".eh_frame_hdr");
  const std::string index = file.contents(section);
  if (section == nullptr || !index.starts_with(kUsualHead)) return;
  for (size_t at = 12; at + 8 <= index.size(); at += 8) {
    starts.push_back(section->address + static_cast<uint64_t>(load<int32_t>(&index[at])));
  }
}

// Empty unless it is a whole general register.
std::string probe_register_name(ZydisRegister which) {
  if (ZydisRegisterGetClass(which) != ZYDIS_REGCLASS_GPR64) return {};
  const std::string_view name = ZydisRegisterGetString(which);
  return "%" + std::string(which >= ZYDIS_REGISTER_R8 ? name : name.substr(1));
}

void note_store(uint64_t address, const ZydisDecodedOperand& to, const ZydisDecodedOperand& from,
                ReachableCode& code) {
  if (to.type != ZYDIS_OPERAND_TYPE_MEMORY || from.type != ZYDIS_OPERAND_TYPE_REGISTER ||
      to.mem.index != ZYDIS_REGISTER_NONE || to.mem.disp.value != 0 ||
      to.mem.base == ZYDIS_REGISTER_RSP || to.mem.segment == ZYDIS_REGISTER_FS) {
    return;
  }
  ReachableCode::Store store{address, probe_register_name(from.reg.value),
                             probe_register_name(to.mem.base)};
  if (!store.value.empty() && !store.destination.empty()) code.stores.push_back(std::move(store));
}

// A library calls even its own exported functions through stubs.
uint64_t past_stub(uint64_t address, const SymbolList& stubs,
                   const std::vector<SymbolList>& symbols) {
  const auto stub = std::find_if(stubs.symbols.begin(), stubs.symbols.end(),
                                 [&](const CodeSymbol& each) { return each.address == address; });
  if (stub == stubs.symbols.end()) return address;
  for (const SymbolList& list : symbols) {
    for (const CodeSymbol& symbol : list.symbols) {
      if (!symbol.indirect && list.name_of(symbol) == stubs.name_of(*stub)) return symbol.address;
    }
  }
  return address;
}

}  // namespace

CodeWalker::CodeWalker(const ElfFile& file, const std::vector<SymbolList>& symbols)
    : file_(file), symbols_(symbols) {
  const SymbolList stubs = read_plt_symbols(file, [](uint64_t) { return std::string_view(); });
  for (const CodeSymbol& stub : stubs.symbols) {
    const std::string_view name = stubs.names.c_str() + stub.name;
    stubs_.add(stub.address, stub.size, name.substr(0, name.find('@')));
  }
  add_unwound_functions(file, function_starts_);
  for (const SymbolList& list : symbols) {
    for (const CodeSymbol& symbol : list.symbols) function_starts_.push_back(symbol.address);
  }
  std::sort(function_starts_.begin(), function_starts_.end());
}

ReachableCode CodeWalker::walk(uint64_t entry) const {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  ReachableCode code;
  std::set<uint64_t> seen;
  for (std::vector<uint64_t> todo = {entry};
       !todo.empty() && seen.size() < kMostInstructionsWalked;) {
    const uint64_t address = todo.back();
    todo.pop_back();
    if (!seen.insert(address).second) continue;
    const std::string bytes = file_.read_loaded(address, ZYDIS_MAX_INSTRUCTION_LENGTH);
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    if (ZYAN_FAILED(
            ZydisDecoderDecodeFull(&decoder, bytes.data(), bytes.size(), &instruction, operands))) {
      continue;
    }
    const ZydisInstructionCategory category = instruction.meta.category;
    const ZydisMnemonic mnemonic = instruction.mnemonic;
    const uint64_t next = address + instruction.length;
    if (mnemonic == ZYDIS_MNEMONIC_RET) code.returns.push_back(address);
    if (mnemonic == ZYDIS_MNEMONIC_MOV) note_store(address, operands[0], operands[1], code);
    if ((category == ZYDIS_CATEGORY_COND_BR || category == ZYDIS_CATEGORY_UNCOND_BR) &&
        instruction.operand_count > 0 && operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
      todo.push_back(past_stub(next + operands[0].imm.value.u, stubs_, symbols_));
    }
    const bool ends = category == ZYDIS_CATEGORY_RET || category == ZYDIS_CATEGORY_UNCOND_BR ||
                      mnemonic == ZYDIS_MNEMONIC_UD2 || mnemonic == ZYDIS_MNEMONIC_INT3 ||
                      mnemonic == ZYDIS_MNEMONIC_HLT;
    // What follows a call that never returns is padding, then another function.
    const bool leaves = std::binary_search(function_starts_.begin(), function_starts_.end(), next);
    const bool is_zero_fill = bytes.starts_with(std::string_view("\0\0", 2));
    if (!ends && !leaves && !is_zero_fill) todo.push_back(next);
  }
  return code;
}

}  // namespace ringside
