/*
 * A checked view of one ELF file in memory: a program, a library or a debug file. A table that is
 * missing, out of bounds or misaligned reads as empty.
 */
#pragma once

#include "base/bytes.h"
#include "base/error.h"
#include "model/address.h"

#include <elf.h>
#include <sys/types.h>

/* What a port changes in this room. */
enum {
    ELF_MACHINE = EM_X86_64,
    RELOCATION_CALL_SLOT = R_X86_64_JUMP_SLOT,
    RELOCATION_GOT = R_X86_64_GLOB_DAT,
    RELOCATION_ABSOLUTE = R_X86_64_64,
    RELOCATION_RELATIVE = R_X86_64_RELATIVE,
    RELOCATION_RESOLVED = R_X86_64_IRELATIVE,
    RELOCATION_THREAD_OFFSET = R_X86_64_TPOFF64,
    RELOCATION_THREAD_MODULE = R_X86_64_DTPMOD64,
    RELOCATION_OFFSET = R_X86_64_32,
};

struct elf {
    struct bytes contents;
    bool is_mapped; /* else the contents are from malloc */
    dev_t device;
    ino_t inode;
    const Elf64_Ehdr *header;
    const Elf64_Phdr *segments;
    const Elf64_Shdr *sections;
    size_t segment_count, section_count;
    struct bytes section_names;
};

MUST_USE struct error *elf_map(int fd, struct elf **out);

/** NULL if the path is not a regular ELF file for this machine. */
struct elf *elf_map_path(const char *path);

/** Whether the path leads to the very file that is mapped. */
bool elf_is_at(const struct elf *elf, const char *path);

/** Takes the buffer's bytes. NULL if they are not an ELF file for this machine. */
struct elf *elf_adopt(struct buffer *contents);

void elf_free(struct elf *elf);
DEFINE_AUTO(elf)

const Elf64_Phdr *elf_segment(const struct elf *elf, uint32_t type);
const Elf64_Shdr *elf_section(const struct elf *elf, const char *name);
const char *elf_section_name(const struct elf *elf, const Elf64_Shdr *section);

/** As they are in the file, compressed or not. Accepts NULL. */
struct bytes elf_section_bytes(const struct elf *elf, const Elf64_Shdr *section);

/** From `address` to the end of what the file holds of its segment. */
struct bytes elf_bytes_at(const struct elf *elf, file_addr address);

/** `where` may be NULL. */
struct bytes elf_build_id(const struct elf *elf, file_addr *where);

/** The value of the first dynamic entry with this tag after `skip` others like it, or 0. */
uint64_t elf_dynamic(const struct elf *elf, int64_t tag, size_t skip);

/** "" if the offset is out of bounds. */
const char *elf_string(struct bytes table, uint64_t offset);

/** The entries of 8-byte alignment that lie within the first `size` of `bytes`. */
const void *elf_table(struct bytes bytes, uint64_t size, size_t entry_size, size_t *count);

struct symbol_table {
    const Elf64_Sym *symbols;
    size_t count;
    struct bytes names;
    struct bytes versions;
};

/** `type` is SHT_SYMTAB or SHT_DYNSYM. The second needs no section headers. */
struct symbol_table elf_symbols(const struct elf *elf, uint32_t type);

/** Whether a symbol is of a version that only old programs are bound to. */
bool symbol_is_superseded(const struct symbol_table *table, size_t index);

/** The defined symbol with this name and type, of the default version if there are several. */
const Elf64_Sym *symbol_find(const struct symbol_table *table, const char *name, unsigned type);
