// Per-thread state that survives for as long as its thread can call in.

#ifndef HEADROOM_ALLOCATOR_BASE_PER_THREAD_H_
#define HEADROOM_ALLOCATOR_BASE_PER_THREAD_H_

#include <pthread.h>

#include <utility>

namespace headroom {

// The calling thread's T. A thread_local T would be gone before the static
// destructors that still free blocks, and would use up the static TLS that a
// dlopen() of this library needs.
template <typename T>
T& PerThread() {
  static constinit thread_local T* instance [[gnu::tls_model("initial-exec")]] =
      nullptr;
  if (instance == nullptr) [[unlikely]] {
    static const pthread_key_t key = [] {
      pthread_key_t created = 0;
      pthread_key_create(
          &created, [](void*) { delete std::exchange(instance, nullptr); });
      return created;
    }();
    instance = new T();
    pthread_setspecific(key, instance);
  }
  return *instance;
}

}  // namespace headroom

#endif  // HEADROOM_ALLOCATOR_BASE_PER_THREAD_H_
