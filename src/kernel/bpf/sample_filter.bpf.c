// Decides whether a timer's or a cycle counter's sample is written.

#include "kernel/bpf/processor_x86.h"
#include "kernel/bpf/sample_filter_setup.h"

SETUP(struct SampleFilterSetup);

static __always_inline bool has_listed_priority(struct task_struct* task) {
  if ((setup.priorities[0] | setup.priorities[1] | setup.priorities[2]) == 0) return true;
  // A deadline task has -1.
  const __u64 priority = (__u32)task->prio;
  return priority < 3 * 64 && (setup.priorities[priority / 64] >> priority % 64 & 1) != 0;
}

static __always_inline int process_id(struct task_struct* task) {
  if (setup.pid_namespace == 0) return task->tgid;
  return id_in_namespace(task->group_leader, setup.pid_namespace);
}

SEC("perf_event")
int keep_sample(void* context) {
  struct task_struct* task = bpf_get_current_task_btf();
  if (setup.irqs_disabled >= 0 && sampled_with_irqs_off(context) != setup.irqs_disabled) return 0;
  if (setup.need_resched >= 0 &&
      ((task->thread_info.flags & setup.need_resched_mask) != 0) != setup.need_resched) {
    return 0;
  }
  if (setup.excluded_pid >= 0 && process_id(task) == setup.excluded_pid) return 0;
  if (setup.policy >= 0 && task->policy != setup.policy) return 0;
  if (setup.least_running >= 0 || setup.most_running >= 0) {
    // Tasks of every class have this. Without CONFIG_FAIR_GROUP_SCHED the program fails to load.
    const int running = task->se.cfs_rq->rq->nr_running;
    if (running < setup.least_running) return 0;
    if (setup.most_running >= 0 && running > setup.most_running) return 0;
  }
  return has_listed_priority(task);
}
