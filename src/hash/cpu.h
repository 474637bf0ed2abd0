/* Which vector code to run. */
#ifndef GYRE_HASH_CPU_H
#define GYRE_HASH_CPU_H

typedef enum gyre__cpu {
    GYRE__CPU_PLAIN,
    GYRE__CPU_BASELINE, /* SSE2 or NEON */
    GYRE__CPU_AVX2,
    GYRE__CPU_AVX512,
} gyre__cpu;

/* The best that this CPU has, or less if $GYRE_CPU is plain, baseline or avx2. */
gyre__cpu gyre__cpu_level(void);

#endif
