// Attributes used by every belay header.
#ifndef BELAY_API_H_
#define BELAY_API_H_

#define BELAY_API __attribute__((visibility("default")))
#define BELAY_PRINTF(format_index, first_index) \
  __attribute__((format(printf, format_index, first_index)))
#define BELAY_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

#ifdef __cplusplus
#define BELAY_BEGIN_C extern "C" {
#define BELAY_END_C }
#else
#define BELAY_BEGIN_C
#define BELAY_END_C
#endif

#endif  // BELAY_API_H_
