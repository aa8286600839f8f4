/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef VIC_MODEL_STORE_H_
#define VIC_MODEL_STORE_H_

/* Decodes the x86-64 instruction that tried to write a register. */

#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <ucontext.h>

#define STORE_REX_R 0x4
#define STORE_REX_W 0x8


typedef struct {
    uint64_t value;
    unsigned width;
    unsigned code_length;
} store_t;


/* The length of the ModRM byte at @a code, with its index and displacement */
static inline unsigned store_operand_length(const uint8_t *code)
{
    unsigned mode  = code[0] >> 6;
    bool indexed   = (code[0] & 7) == 4;
    unsigned base  = code[indexed] & 7;
    bool long_disp = (mode == 2) || ((mode == 0) && (base == 5));

    return 1 + indexed + (long_disp ? 4 : (mode == 1));
}

/* False for anything but a MOV of 32 or 64 bits. */
static inline bool store_decode(const greg_t *registers, store_t *store)
{
    static const int by_number[] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX,
                                    REG_RSP, REG_RBP, REG_RSI, REG_RDI,
                                    REG_R8,  REG_R9,  REG_R10, REG_R11,
                                    REG_R12, REG_R13, REG_R14, REG_R15};
    const uint8_t *start         = (const uint8_t *)registers[REG_RIP];
    const uint8_t *code          = start;
    uint8_t rex                  = ((*code & 0xf0) == 0x40) ? *code++ : 0;
    uint8_t opcode               = *code++;
    unsigned source = ((*code >> 3) & 7) + ((rex & STORE_REX_R) ? 8 : 0);
    int32_t immediate;

    code += store_operand_length(code);
    if (opcode == 0x89) {
        store->value = registers[by_number[source]];
    } else if (opcode == 0xc7) {
        memcpy(&immediate, code, sizeof(immediate));
        code += sizeof(immediate);
        store->value = (int64_t)immediate;
    } else {
        return false;
    }

    store->width = (rex & STORE_REX_W) ? 8 : 4;
    store->value = (store->width == 8) ? store->value : (uint32_t)store->value;
    store->code_length = code - start;
    return true;
}

#endif
