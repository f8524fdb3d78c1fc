cdef extern from "vector.h" nogil:
    double fast_exp(double x)
    double fast_log(double x)
    double sum_of(const double* x, Py_ssize_t n)
    double dot_of(const double* x, const double* y, Py_ssize_t n)

    ctypedef struct strip:
        pass

    void strip_load(strip* s, const double* p, int lanes)
    void strip_add(strip* s, const double* p, int lanes)
    void strip_store(strip* s, double* p, int lanes)
    void strip_add_to(strip* s, double* p, int lanes)
    void strip_join(strip* s, const double* p, int lanes, bint multiply)
