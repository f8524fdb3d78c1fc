from libc.stdint cimport uint64_t


cdef extern from * nogil:
    ctypedef unsigned long long uint128 "unsigned __int128"
    void prefetch "__builtin_prefetch"(const void* address)


cdef inline uint64_t fold(uint64_t x, uint64_t y) noexcept nogil:
    """Scramble two words into one, by joining the halves of their product."""
    cdef uint128 product = <uint128>x * y
    return <uint64_t>product ^ <uint64_t>(product >> 64)


cdef inline uint64_t mix(uint64_t x) noexcept nogil:
    """Scramble 64 bits, one to one."""
    x = (x ^ (x >> 32)) * 0x9E3779B97F4A7C15ULL
    x = (x ^ (x >> 29)) * 0xBF58476D1CE4E5B9ULL
    return x ^ (x >> 32)
