// Tells AddressSanitizer which parts of a larger block must not be touched.
#ifndef BELAY_BASE_POISON_H_
#define BELAY_BASE_POISON_H_

#if defined(__SANITIZE_ADDRESS__)
#include <sanitizer/asan_interface.h>
#define BELAY_POISON(memory, size_bytes) ASAN_POISON_MEMORY_REGION(memory, size_bytes)
#define BELAY_UNPOISON(memory, size_bytes) ASAN_UNPOISON_MEMORY_REGION(memory, size_bytes)
#else
#define BELAY_POISON(memory, size_bytes) ((void)(memory), (void)(size_bytes))
#define BELAY_UNPOISON(memory, size_bytes) ((void)(memory), (void)(size_bytes))
#endif

#endif  // BELAY_BASE_POISON_H_
