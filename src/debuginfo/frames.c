/*
 * Where functions begin and end according to .eh_frame, which a stripped file still has. libdw
 * gives the rows of an entry, but not the range of the whole.
 */
#include "debuginfo/private.h"

#include <dwarf.h>

enum {
    FORMAT_MASK = 0x0f,
    BASE_MASK = 0x70,
};

/** A cursor that knows the address of what it reads. */
struct reader {
    struct cursor cursor;
    file_addr end;
};

static struct reader reader_at(const struct image *image, file_addr address)
{
    struct bytes bytes = image_bytes_at(image, address);
    return (struct reader){cursor_over(bytes), address + bytes.len};
}

static file_addr reader_address(const struct reader *reader)
{
    return reader->end - reader->cursor.rest.len;
}

static uint64_t read_encoded(struct reader *reader, uint8_t encoding)
{
    struct cursor *cursor = &reader->cursor;
    uint64_t base = (encoding & BASE_MASK) == DW_EH_PE_pcrel ? reader_address(reader) : 0;
    switch (encoding & FORMAT_MASK) {
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return base + cursor_fixed(cursor, 8);
    case DW_EH_PE_udata4:
        return base + cursor_fixed(cursor, 4);
    case DW_EH_PE_sdata4:
        return base + (int32_t)cursor_fixed(cursor, 4);
    default:
        cursor->failed = true;
        return 0;
    }
}

/** How the entries that share the common entry at `address` encode their ranges. */
static uint8_t range_encoding(const struct image *image, file_addr address)
{
    struct reader reader = reader_at(image, address);
    struct cursor *cursor = &reader.cursor;
    cursor_bytes(cursor, 9); /* length, id, version */
    const char *augmentation = elf_string(cursor->rest, 0);
    if (augmentation[0] != 'z')
        return DW_EH_PE_absptr;
    cursor_bytes(cursor, strlen(augmentation) + 1);
    for (int i = 0; i < 4; i++) /* two alignments, the return column, the length of what follows */
        cursor_varint(cursor);
    for (const char *letter = augmentation + 1; *letter && !cursor->failed; letter++) {
        if (*letter == 'R')
            return cursor_byte(cursor);
        if (*letter == 'P')
            read_encoded(&reader, cursor_byte(cursor));
        else if (*letter == 'L')
            cursor_byte(cursor);
    }
    return cursor->failed ? DW_EH_PE_omit : DW_EH_PE_absptr;
}

/** The range of the entry at `address`, empty for a common one. Returns the next entry, or 0. */
static file_addr read_entry(const struct image *image, file_addr address, struct span *out)
{
    struct reader reader = reader_at(image, address);
    uint64_t length = cursor_fixed(&reader.cursor, 4);
    uint64_t back = cursor_fixed(&reader.cursor, 4);
    *out = (struct span){0};
    if (!length || reader.cursor.failed)
        return 0;
    if (back) {
        uint8_t encoding = range_encoding(image, address + 4 - back);
        file_addr start = read_encoded(&reader, encoding);
        uint64_t size = read_encoded(&reader, encoding & FORMAT_MASK);
        if (!reader.cursor.failed)
            *out = (struct span){start, start + size};
    }
    return address + 4 + length;
}

/** Returns false if the file has no search table. */
static bool search_table(const struct image *image, file_addr address, struct span *out)
{
    const Elf64_Phdr *segment = elf_segment(image->elf, PT_GNU_EH_FRAME);
    if (!segment)
        return false;
    struct reader reader = reader_at(image, segment->p_vaddr);
    struct bytes head = cursor_bytes(&reader.cursor, 4);
    if (head.len < 4 || head.data[3] != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
        return false;
    read_encoded(&reader, head.data[1]);
    size_t low = 0, high = read_encoded(&reader, head.data[2]);
    int32_t row[2]; /* where the code starts and where its entry is */
    if (reader.cursor.failed || high > reader.cursor.rest.len / sizeof row)
        return false;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        memcpy(row, reader.cursor.rest.data + middle * sizeof row, sizeof row);
        if (segment->p_vaddr + row[0] <= address)
            low = middle + 1;
        else
            high = middle;
    }
    if (low) {
        memcpy(row, reader.cursor.rest.data + (low - 1) * sizeof row, sizeof row);
        read_entry(image, segment->p_vaddr + row[1], out);
    }
    return true;
}

static int compare_starts(const void *left, const void *right)
{
    const struct span *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

static int compare_to_span(const void *key, const void *item)
{
    const struct span *span = item;
    file_addr address = *(const file_addr *)key;
    return (address >= span->end) - (address < span->start);
}

static void load_frames(struct image *image)
{
    const Elf64_Shdr *section = elf_section(image->elf, ".eh_frame");
    for (file_addr at = section ? section->sh_addr : 0;
         at && at - section->sh_addr < section->sh_size;) {
        struct span span;
        at = read_entry(image, at, &span);
        if (span.start < span.end)
            vec_push(&image->frames, span);
    }
    vec_sort(&image->frames, compare_starts);
    image->has_frames = true;
}

bool image_frame_extent(struct image *image, file_addr address, struct span *out)
{
    struct span span = {0};
    if (!search_table(image, address, &span)) {
        if (!image->has_frames)
            load_frames(image);
        const struct span *found = !image->frames.len
                                       ? NULL
                                       : bsearch(&address, image->frames.items, image->frames.len,
                                                 sizeof span, compare_to_span);
        span = found ? *found : span;
    }
    if (!span_holds(span, address))
        return false;
    *out = span;
    return true;
}
