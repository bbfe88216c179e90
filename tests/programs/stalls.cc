// Programs whose time goes where the tests of `why` know that it does.
//
//   rounds N      runs 30 ms, sleeps 50 ms and waits 20 ms for a lock, N times, and prints how
//                 long that took
//   lock N        two threads wait for a mutex whose holder sleeps, beside an idle pool
//   chain N       `first` waits for a lock that `second` holds while that reads a slow pipe
//   peer PORT N   asks a server on loopback, and waits for each answer
//   pipe BYTES    writes to standard output
//   spin MS       uses this much CPU time
//   deadlock      takes a mutex twice, beside an idle pool
#include <arpa/inet.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <mutex>

#include <string>
#include <thread>
#include <vector>

namespace {

constexpr long kMs = 1'000'000;
std::mutex the_lock;

long now(clockid_t clock = CLOCK_MONOTONIC) {
  timespec time{};
  clock_gettime(clock, &time);
  return time.tv_sec * 1000 * kMs + time.tv_nsec;
}

// What follows each call keeps it from becoming a jump, which would leave no frame.
void stay_on_stack() { asm volatile("" ::: "memory"); }

[[gnu::noinline]] void burn(long ms) {
  for (const long end = now(CLOCK_THREAD_CPUTIME_ID) + ms * kMs;
       now(CLOCK_THREAD_CPUTIME_ID) < end;) {
    for (int i = 0; i < 20'000; ++i) stay_on_stack();
  }
}

[[gnu::noinline]] void doze(long ms) {
  const timespec time{ms / 1000, ms % 1000 * kMs};
  nanosleep(&time, nullptr);
  stay_on_stack();
}

[[gnu::noinline]] void take_lock() {
  the_lock.lock();
  stay_on_stack();
}

[[gnu::noinline]] void drop_lock() {
  the_lock.unlock();
  stay_on_stack();
}

template <typename Work>
std::thread named(const std::string& name, Work work) {
  return std::thread([name, work] {
    pthread_setname_np(pthread_self(), name.c_str());
    work();
  });
}

void start_idle_pool() {
  static auto* const mutex = new std::mutex;
  static auto* const work = new std::condition_variable;
  for (int i = 0; i < 8; ++i) {
    named("pool-" + std::to_string(i), [] {
      std::unique_lock held(*mutex);
      work->wait(held, [] { return false; });
    }).detach();
  }
}

// A count that threads wait on without a lock, so that its waits are never taken for the mutex's.
class Gate {
 public:
  Gate() { sem_init(&count_, 0, 0); }
  void open() { sem_post(&count_); }
  void pass() { sem_wait(&count_); }

 private:
  sem_t count_{};
};

void rounds(long count) {
  Gate begun, waiting;
  std::thread holder = named("holder", [&] {
    for (long i = 0; i < count; ++i) {
      begun.pass();
      take_lock();
      waiting.pass();
      doze(20);
      drop_lock();
    }
  });
  const long start = now();
  for (long i = 0; i < count; ++i) {
    begun.open();
    burn(30);
    doze(50);
    waiting.open();
    take_lock();
    drop_lock();
  }
  holder.join();
  std::printf("wall %ld\n", now() - start);
}

void lock(long count) {
  start_idle_pool();
  Gate held, done;
  const auto wait = [&] {
    for (long i = 0; i < count; ++i) {
      held.pass();
      take_lock();
      drop_lock();
      done.open();
    }
  };
  std::array threads = {named("waiter", wait), named("waiter", wait), named("holder", [&] {
                          for (long i = 0; i < count; ++i) {
                            take_lock();
                            held.open();
                            held.open();
                            doze(50);
                            drop_lock();
                            done.pass();
                            done.pass();
                          }
                        })};
  for (std::thread& thread : threads) thread.join();
}

void chain(long count) {
  std::array<int, 2> ends{};
  if (pipe(ends.data()) != 0) std::abort();
  for (long i = 0; i < count; ++i) {
    Gate held;
    char byte = 0;
    std::thread second = named("second", [&] {
      take_lock();
      held.open();
      if (read(ends[0], &byte, 1) != 1) std::abort();
      drop_lock();
    });
    std::thread first = named("first", [&] {
      held.pass();
      std::thread third = named("third", [&] {
        doze(200);
        if (write(ends[1], "x", 1) != 1) std::abort();
      });
      take_lock();
      drop_lock();
      third.join();
    });
    first.join();
    second.join();
  }
}

void peer(long port, long count) {
  const int connection = socket(AF_INET, SOCK_STREAM, 0);
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_port = htons(static_cast<uint16_t>(port));
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  if (connect(connection, reinterpret_cast<sockaddr*>(&address), sizeof address) != 0) std::abort();
  for (char byte = 0; count-- > 0;) {
    if (send(connection, &byte, 1, 0) != 1 || recv(connection, &byte, 1, 0) != 1) std::abort();
  }
}

void fill_pipe(long bytes) {
  const std::vector<char> block(65536);
  for (; bytes > 0; bytes -= std::ssize(block)) {
    if (write(STDOUT_FILENO, block.data(), block.size()) < 0) std::abort();
  }
}

void deadlock() {
  start_idle_pool();
  take_lock();
  std::puts("ready");
  std::fflush(stdout);
  take_lock();
}

}  // namespace

int main(int argc, char** argv) {
  const std::string mode = argc > 1 ? argv[1] : "";
  const auto number = [&](int index) {
    return index < argc ? std::strtol(argv[index], nullptr, 10) : 0;
  };
  if (mode == "rounds") {
    rounds(number(2));
  } else if (mode == "lock") {
    lock(number(2));
  } else if (mode == "chain") {
    chain(number(2));
  } else if (mode == "peer") {
    peer(number(2), number(3));
  } else if (mode == "pipe") {
    fill_pipe(number(2));
  } else if (mode == "spin") {
    burn(number(2));
  } else if (mode == "deadlock") {
    deadlock();
  } else {
    return 2;
  }
  return 0;
}
