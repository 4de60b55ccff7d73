/* Capstone, for the files of this folder. */
#pragma once

#include "base/bytes.h"
#include "model/address.h"

#include <capstone/capstone.h>

/** With operand details. NULL if capstone cannot decode it. Valid until the next call. */
const cs_insn *x86_disassemble(struct bytes code, remote_addr pc);
