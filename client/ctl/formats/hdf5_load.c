/* Loads the libhdf5 that the program was built with. mk/hdf5.mk finds its HDF5_SONAME. */
#include "client/ctl/formats/hdf5_load.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

_Static_assert(sizeof HDF5_SONAME > 1, "pkg-config's hdf5 must be a shared library");

/* A header may define a function's name as that of one of its versions, such as H5Literate2. */
#define QUOTED(name) #name
#define EXPANDED(name) QUOTED(name)
#define FUNCTION_ROW(name) {EXPANDED(H5##name), &h5.name},
#define VARIABLE_ROW(name) {"H5" #name, &h5.name},

struct h5 h5;

static const struct {
    const char *name;
    void *pointer;
} symbols[] = {HDF5_FUNCTIONS(FUNCTION_ROW) HDF5_VARIABLES(VARIABLE_ROW)};

static pthread_once_t load_once = PTHREAD_ONCE_INIT;
static struct problem failure;

static void load(void)
{
    /* Global, because a filter's plugin may count on the program for libhdf5's functions. */
    void *library = dlopen(HDF5_SONAME, RTLD_LAZY | RTLD_GLOBAL), *address = library;
    for (size_t i = 0; address && i < sizeof symbols / sizeof *symbols; i++) {
        address = dlsym(library, symbols[i].name);
        memcpy(symbols[i].pointer, &address, sizeof address);
    }
    if (!address) {
        problem_set(&failure,
                    "HDF5 files need libhdf5, which did not load (%s); install the package that "
                    "has " HDF5_SONAME,
                    dlerror());
        return;
    }
    h5.dont_atexit(); /* the program may exit while another thread is in the library */
    h5.open();
}

int hdf5_load(struct problem *problem)
{
    pthread_once(&load_once, load);
    return failure.text[0] ? complain(problem, "%s", failure.text) : 0;
}
