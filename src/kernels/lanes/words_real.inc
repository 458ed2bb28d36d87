// The words of formula.h for one real number, but for m_fma. T is double or, on a GPU, where the
// mathematical functions are overloaded, also float.
#include "kernels/lanes/words_scalar.inc"

// As on every lane, a NaN on either side of m_max or m_min gives b.
static inline T m_max(T a, T b) { return a > b ? a : b; }
static inline T m_min(T a, T b) { return a < b ? a : b; }
static inline M m_isnan(T x) { return isnan(x); }
static inline T m_or_nan(T x, T source) { return isnan(source) ? source : x; }
static inline T m_sigmoid(T x) { return 1 / (1 + exp(-x)); }
static inline T m_normal_cdf(T x) { return erfc(-x * K(M_SQRT1_2)) / 2; }

// m_fma that rounds once, as it does on float32. On the CPU that costs a call.
#define m_fused fma
#define m_abs fabs
#define m_copysign copysign
#define m_sqrt sqrt
#define m_floor floor
#define m_ceil ceil
#define m_trunc trunc
#define m_rint rint
#define m_exp exp
#define m_exp2 exp2
#define m_expm1 expm1
#define m_log log
#define m_log2 log2
#define m_log10 log10
#define m_log1p log1p
#define m_sin sin
#define m_cos cos
#define m_tan tan
#define m_asin asin
#define m_acos acos
#define m_atan atan
#define m_sinh sinh
#define m_cosh cosh
#define m_tanh tanh
#define m_asinh asinh
#define m_acosh acosh
#define m_atanh atanh
#define m_erf erf
#define m_erfc erfc
#define m_pow pow
#define m_atan2 atan2
#define m_hypot hypot
#define m_fmod fmod
