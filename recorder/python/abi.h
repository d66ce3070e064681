/* The part of CPython's ABI that the adapters use, which is the same from 3.9 on. The recorder is
 * built without Python's headers, and loaded into programs that have no Python. */
#pragma once

#include "../core/base.h"

#pragma GCC visibility push(hidden)

/* Builds without the GIL have another layout, and for_torch.py refuses them. */
typedef struct object {
    ptrdiff_t references;
    struct object *type;
    ptrdiff_t size; /* Only in a tuple or a list. */
} object;

#define WW_PYTHON_CALLS(X)                                                                         \
    X(object *, PyBool_FromLong, long)                                                             \
    X(const char *, PyBytes_AsString, object *)                                                    \
    X(object *, PyCFunction_NewEx, const void *, object *, object *)                               \
    X(object *, PyDict_GetItem, object *, object *)                                                \
    X(object *, PyDict_GetItemString, object *, const char *)                                      \
    X(int, PyDict_Next, object *, ptrdiff_t *, object **, object **)                               \
    X(ptrdiff_t, PyDict_Size, object *)                                                            \
    X(void, PyErr_Clear, void)                                                                     \
    X(object *, PyList_GetItem, object *, ptrdiff_t)                                               \
    X(unsigned long long, PyLong_AsUnsignedLongLong, object *)                                     \
    X(object *, PyLong_FromUnsignedLongLong, unsigned long long)                                   \
    X(int, PyModule_AddFunctions, object *, const void *)                                          \
    X(object *, PyObject_Call, object *, object *, object *)                                       \
    X(object *, PyObject_CallFunctionObjArgs, object *, ...)                                       \
    X(object *, PyObject_GenericGetDict, object *, void *)                                         \
    X(object *, PyObject_GetAttr, object *, object *)                                              \
    X(object *, PyObject_GenericGetAttr, object *, object *)                                       \
    X(object *, _PyType_Lookup, object *, object *)                                                \
    X(object *, PyTuple_GetItem, object *, ptrdiff_t)                                              \
    X(object *, PyTuple_New, ptrdiff_t)                                                            \
    X(ptrdiff_t, PyTuple_Size, object *)                                                           \
    X(unsigned long, PyType_GetFlags, object *)                                                    \
    X(int, PyType_IsSubtype, object *, object *)                                                   \
    X(object *, PyUnicode_InternFromString, const char *)                                          \
    X(void, Py_DecRef, object *)                                                                   \
    X(void, Py_IncRef, object *)

extern struct ww_python {
#define X(result, name, ...) result (*name)(__VA_ARGS__);
    WW_PYTHON_CALLS(X)
#undef X
    object *None, *False, *no_arguments;
} py;

enum { IS_LIST = 1 << 25, IS_TUPLE = 1 << 26, IS_BYTES = 1 << 27, IS_DICT = 1 << 29 };
enum { METH_VARARGS = 1, METH_KEYWORDS = 2, METH_NOARGS = 4, METH_O = 8, METH_FASTCALL = 0x80 };

/* A PyMethodDef. */
struct ww_method {
    const char *name;
    void *function;
    int flags;
    const char *doc;
};

/* The interpreter never calls Py_IncRef or Py_DecRef, so they would be misses in every cache. They
 * are left the objects that die, and the immortal ones, whose counts are huge. */
static inline bool ww_is_counted(const object *value, ptrdiff_t least) {
    return WW_LIKELY(value->references >= least && value->references < 1 << 29);
}

static inline object *ww_owned(object *borrowed) {
    if (ww_is_counted(borrowed, 1))
        borrowed->references++;
    else
        py.Py_IncRef(borrowed);
    return borrowed;
}

/* It takes NULL too. */
static inline void ww_release(object *owned) {
    if (owned && ww_is_counted(owned, 2))
        owned->references--;
    else if (owned)
        py.Py_DecRef(owned);
}

/* Borrowed, or NULL. It runs none of the class's code. */
static inline object *ww_fields_of(object *value) {
    object *fields = py.PyObject_GenericGetDict(value, NULL);
    if (!fields)
        py.PyErr_Clear();
    ww_release(fields);
    return fields;
}

/* For a function that is written in C. A failure is a yes. */
static inline bool ww_asks(object *function) {
    object *answer = py.PyObject_Call(function, py.no_arguments, NULL);
    if (!answer)
        py.PyErr_Clear();
    ww_release(answer);
    return answer != py.None && answer != py.False;
}

#pragma GCC visibility pop
