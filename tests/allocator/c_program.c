// A C program on the C interface: c_program SCENE [PATH]. process_test.cc runs
// each scene in a process of its own, with its own options and driver.

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "headroom/headroom.h"

#define MIB ((size_t)1 << 20)
#define CHECK(condition) Check(condition, #condition)

static void Check(int holds, const char* what) {
  if (holds) return;
  fprintf(stderr, "failed: %s\n%s\n", what, headroom_last_error());
  _exit(1);
}

static int Says(const char* words) {
  return strstr(headroom_last_error(), words) != NULL;
}

// Needs a limit of 64 MiB.
static void Recover(const char* dump_path) {
  CHECK(headroom_last_error()[0] == '\0');
  headroom_push_tag("cache");
  void* cache = headroom_malloc(48 * MIB, -1, NULL);
  headroom_pop_tag();
  CHECK(cache != NULL);

  void* block = &cache;
  headroom_failure failure = {.struct_size = sizeof failure};
  CHECK(headroom_try_malloc(&block, 32 * MIB, 0, 0, NULL) ==
        HEADROOM_OUT_OF_MEMORY);
  CHECK(block == NULL && Says("cache 48.00 MiB"));
  CHECK(headroom_last_failure(&failure) && failure.shortfall_bytes == 16 * MIB);
  CHECK(strcmp(failure.cause, "capped") == 0);
  CHECK(headroom_dump(0, dump_path) == 0);

  headroom_free(cache, 0, 0, NULL);
  CHECK(headroom_try_malloc(&block, 32 * MIB, 4096, 0, NULL) == HEADROOM_OK);
  CHECK(headroom_record_stream(block, NULL) == HEADROOM_OK);
  CHECK(headroom_free_finished(block) == HEADROOM_OK);
  uint64_t released = 0;
  CHECK(headroom_trim(0, &released) == HEADROOM_OK && released >= 48 * MIB);
  CHECK(headroom_set_limit(0, 8 * MIB) == HEADROOM_OK);

  // An older, shorter struct gets its own fields and no more.
  headroom_statistics statistics = {
      .struct_size = offsetof(headroom_statistics, in_use_bytes),
      .in_use_bytes = 77};
  CHECK(headroom_get_statistics(0, &statistics) == HEADROOM_OK);
  CHECK(statistics.limit_bytes == 8 * MIB && statistics.in_use_bytes == 77);
}

static void Misuse(void) {
  int local = 0;
  void* block = headroom_malloc(100, 0, NULL);
  CHECK(headroom_malloc(0, 0, NULL) == NULL);
  CHECK(headroom_malloc(SIZE_MAX, 0, NULL) == NULL && Says("too_large"));
  CHECK(headroom_malloc(1, 7, NULL) == NULL && Says("device 7"));
  CHECK(headroom_malloc(1, -2, NULL) == NULL && Says("device -2"));
  CHECK(headroom_malloc(1, 1 << 30, NULL) == NULL && Says("no device"));
  CHECK(!headroom_last_failure(NULL));
  CHECK(headroom_try_malloc(NULL, 1, 0, 0, NULL) == HEADROOM_INVALID_ARGUMENT);
  CHECK(headroom_dump(0, NULL) != 0 && Says("path"));
  headroom_pop_tag();
  headroom_free(&local, 0, 0, NULL);
  CHECK(Says("foreign"));
  CHECK(headroom_try_free(block, 0, NULL) == HEADROOM_OK);
  CHECK(headroom_try_free(block, 0, NULL) == HEADROOM_INVALID_ARGUMENT);
  CHECK(Says("freed already") && headroom_malloc(100, 0, NULL) == block);
}

static void* late_block;

static void FreeLate(void) {
  CHECK(headroom_try_free(late_block, 0, (void*)2) == HEADROOM_OK);
  puts("freed late");
}

// The handler runs after the driver's own, as a static destructor would.
static void Exit(void) {
  atexit(FreeLate);
  late_block = headroom_malloc(MIB, 0, (void*)2);
  CHECK(late_block != NULL);
}

static void Fork(int has_memory) {
  char* block = headroom_malloc(MIB, 0, NULL);
  CHECK(block != NULL);
  if (has_memory) *block = 'p';
  if (fork() == 0) {
    CHECK(headroom_malloc(100, 0, NULL) == NULL && Says("fork"));
    CHECK(headroom_try_free(block, 0, NULL) == HEADROOM_OK);
    CHECK(headroom_trim(0, NULL) == HEADROOM_FAILED_PRECONDITION);
    // The page is gone. A pipe reads the address without crashing on that.
    int ends[2];
    char seen = 0;
    CHECK(pipe(ends) == 0);
    if (write(ends[1], block, 1) == 1) CHECK(read(ends[0], &seen, 1) == 1);
    CHECK(seen != 'p');
    exit(0);
  }
  int status = 1;
  CHECK(wait(&status) > 0 && status == 0);
  CHECK(!has_memory || *block == 'p');
  headroom_free(block, 0, 0, NULL);
}

int main(int argc, char** argv) {
  const char* scene = argc > 1 ? argv[1] : "";
  if (strcmp(scene, "recover") == 0) {
    Recover(argv[2]);
  } else if (strcmp(scene, "misuse") == 0) {
    Misuse();
  } else if (strcmp(scene, "exit") == 0) {
    Exit();
  } else if (strncmp(scene, "fork", 4) == 0) {
    Fork(strcmp(scene, "fork-host") == 0);
  } else if (strcmp(scene, "calls") == 0) {
    for (int i = 0; i < 10000; ++i) {
      void* block = headroom_malloc(1 << 20, 0, NULL);
      CHECK(block != NULL);
      headroom_free(block, 0, 0, NULL);
    }
    if (argc > 2) raise(SIGKILL);
  } else {
    CHECK(headroom_malloc(1, 0, NULL) != NULL);
  }
  return 0;
}
