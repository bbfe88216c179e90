// With an argument, waits for a byte before each round of probes.
#include <stdio.h>

void fire_all(void);

int main(int argc, char** argv) {
  (void)argv;
  setvbuf(stdout, NULL, _IOLBF, 0);
  if (argc == 1) fire_all();
  while (argc > 1 && puts("ready") >= 0 && getchar() != EOF) fire_all();
  return 0;
}
