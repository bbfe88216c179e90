#pragma once

#include "event/bpf_frames.h"
#include "event/channel.h"
#include "event/queue_source.h"
#include "event/totals.h"
#include "kernel/bpf/totals_maps.h"

namespace ringside {

// Writes the slow cases of a BPF program as perf samples, so that their stacks are walked, named
// and recorded like any other.
class SlowSamples {
 public:
  SlowSamples(uint32_t spec, ChannelTable& channels, KernelNames& names);

  // `offset` takes the entry's times to the run's clock. The samples are placed at `time`.
  void push(Bytes entry, Nanos offset, Nanos time, QueueSource& queue);

 private:
  struct Stack {
    const StackHead* head = nullptr;
    Bytes blocks;
  };

  RecordBytes encode(const SlowPart& part, const Stack& stack, Nanos time);

  BpfFrames own_frames_;
};

}  // namespace ringside
