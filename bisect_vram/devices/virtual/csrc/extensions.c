/* Counts the times that an extension writes device memory. After each, the value layer trusts no value that it had. */
#include "vgpu.h"
#include <link.h>

API uint64_t virtual_gpu_writes_by_extensions;

/* The value layer sees what these write: PyTorch's operators, and the arguments of bitsandbytes' and Triton's kernels. */
static const char *const FOLLOWED[] = {"libtorch", "libc10", "libbitsandbytes", "__triton_launcher", "cuda_utils", NULL};

typedef struct {
    uintptr_t start, end;
    bool followed;
    const char *path;
} Code;

static int find_code(struct dl_phdr_info *library, size_t size, void *found) {
    Code *code = found;
    for (int i = 0; i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *part = &library->dlpi_phdr[i];
        uintptr_t start = library->dlpi_addr + part->p_vaddr;
        if (part->p_type != PT_LOAD || code->start - start >= part->p_memsz) continue;
        *code = (Code){start, start + part->p_memsz, false, library->dlpi_name};
        const char *name = basename(library->dlpi_name);
        for (const char *const *each = FOLLOWED; *each; each++) code->followed |= !strncmp(name, *each, strlen(*each));
        return 1;
    }
    return 0;
}

const char *library_at(const void *address) {
    Code code = {.start = (uintptr_t)address, .path = ""};
    dl_iterate_phdr(find_code, &code);
    return code.path;
}

void written_by(const void *caller) {
    static __thread Code last; /* nearly always PyTorch's */
    if ((uintptr_t)caller < last.start || (uintptr_t)caller >= last.end) {
        last = (Code){.start = (uintptr_t)caller};
        dl_iterate_phdr(find_code, &last);
    }
    if (!last.followed) __atomic_add_fetch(&virtual_gpu_writes_by_extensions, 1, __ATOMIC_RELAXED);
}
