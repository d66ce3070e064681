#include "batches.h"

#include <string.h>

#define MAX_DEPTH 3
#define MAX_ITEMS 8

static struct {
    object *Tensor, *UserDict, *int64, *int32, *examine;
    object *data, *dtype, *input_ids, *shape;
} known;

void ww_batches_prepare(object *given) {
    known.Tensor = py.PyDict_GetItemString(given, "Tensor");
    known.UserDict = py.PyDict_GetItemString(given, "UserDict");
    known.int64 = py.PyDict_GetItemString(given, "int64");
    known.int32 = py.PyDict_GetItemString(given, "int32");
    known.examine = py.PyDict_GetItemString(given, "examine");
    known.data = py.PyUnicode_InternFromString("data");
    known.dtype = py.PyUnicode_InternFromString("dtype");
    known.input_ids = py.PyUnicode_InternFromString("input_ids");
    known.shape = py.PyUnicode_InternFromString("shape");
}

/* Borrowed references are safe here, because none of the application's code runs. */
static object *first_tensor(object *value, int depth) {
    if (!value)
        return NULL;
    object *type = value->type, *found = NULL, *item;
    if (type == known.Tensor)
        return value;
    unsigned long flags = py.PyType_GetFlags(type);
    if (!(flags & (IS_TUPLE | IS_LIST | IS_DICT))) {
        if (py.PyType_IsSubtype(type, known.Tensor))
            return value;
        /* A tokenizer's output is a UserDict. Other mappings may compute their items. */
        object *fields =
            depth && py.PyType_IsSubtype(type, known.UserDict) ? ww_fields_of(value) : NULL;
        return fields ? first_tensor(py.PyDict_GetItem(fields, known.data), depth - 1) : NULL;
    }
    if (!depth)
        return NULL;
    if (flags & IS_DICT) {
        found = first_tensor(py.PyDict_GetItem(value, known.input_ids), 0);
        ptrdiff_t at = 0;
        for (int i = 0; !found && i < MAX_ITEMS && py.PyDict_Next(value, &at, NULL, &item); i++)
            found = first_tensor(item, depth - 1);
        return found;
    }
    for (int i = 0; !found && i < MAX_ITEMS && i < value->size; i++) {
        item = (flags & IS_LIST ? py.PyList_GetItem : py.PyTuple_GetItem)(value, i);
        found = first_tensor(item, depth - 1);
    }
    return found;
}

/* Tracers pass subclasses of Tensor, or set a mode. Either can run Python for a shape, and that
 * must happen in a frame that torch.compile skips. */
object *ww_batch_find(object *inputs, object *keywords, object *doubt) {
    object *tensor = first_tensor(inputs, MAX_DEPTH);
    if (!tensor)
        tensor = first_tensor(keywords, MAX_DEPTH);
    tensor = ww_owned(tensor ? tensor : py.None);
    if (tensor->type == known.Tensor && !(doubt && ww_asks(doubt)))
        return tensor;
    object *found = py.PyObject_CallFunctionObjArgs(known.examine, tensor, NULL);
    ww_release(tensor);
    return found;
}

/* A ragged tensor has no shape. A symbolic size is refused unread: reading would fix its value. */
struct ww_batch ww_batch_read(object *found) {
    struct ww_batch batch = {0};
    object *shape = py.PyObject_GetAttr(found, known.shape);
    ptrdiff_t rank = shape ? py.PyTuple_Size(shape) : -1;
    for (; batch.rank < rank && batch.rank < WW_MAX_RANK; batch.rank++) {
        uint64_t size = py.PyLong_AsUnsignedLongLong(py.PyTuple_GetItem(shape, batch.rank));
        if (size > UINT32_MAX)
            rank = -1;
        batch.sizes[batch.rank] = (uint32_t)size;
    }
    object *dtype = rank == 2 ? py.PyObject_GetAttr(found, known.dtype) : NULL;
    batch.tokens = dtype == known.int64 || dtype == known.int32;
    if (rank < 0 || (rank == 2 && !dtype)) {
        py.PyErr_Clear();
        batch.rank = 0;
    }
    ww_release(dtype);
    ww_release(shape);
    return batch;
}

static inline void add(struct ww_name *name, const char *text) {
    ww_name_add_text(name, text, strlen(text));
}

const struct ww_name *ww_batch_spell(struct ww_name *name, const char *text,
                                     const struct ww_batch *batch) {
    ww_name_clear(name);
    while (*text)
        name->text[name->length++] = *text++;
    for (unsigned i = 0; i < batch->rank; i++) {
        if (!i) {
            add(name, " batch=");
        } else if (batch->tokens) {
            add(name, " seq=");
        } else {
            add(name, " dim");
            ww_name_add_number(name, i);
            add(name, "=");
        }
        ww_name_add_number(name, batch->sizes[i]);
    }
    return name;
}
