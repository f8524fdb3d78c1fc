from libc.stdint cimport int32_t, uint8_t

ctypedef fused entry:
    uint8_t
    int32_t
    double


cdef inline const entry* start_of(const entry[::1] array) noexcept nogil:
    """Point at an array that may be empty, where `&array[0]` would fail a bounds check."""
    # Not NULL, which memcpy and memcmp may not be given even for no bytes.
    return &array[0] if array.shape[0] else <const entry*><const char*>b""
