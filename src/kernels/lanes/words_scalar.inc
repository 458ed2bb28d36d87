// The words of formula.h that all lanes of one element share, on any device. T is defined.
#include <stdbool.h>

typedef bool M;
#define K(constant) ((T)(constant))

static inline T m_select(M mask, T a, T b) { return mask ? a : b; }
static inline T m_number(M mask) { return mask; }
static inline M m_not(M mask) { return !mask; }
