/* embed.h: has the assembler copy a file of ours into the binary, as a string. The Makefile must list the
 * file as a prerequisite of the object, since the compiler does not know of it. */
#pragma once

#define EMBED(name, path)                                                                                    \
    __asm__(".pushsection .rodata\n"                                                                         \
            ".globl " #name "\n" #name ":\n"                                                                 \
            ".incbin \"" path "\"\n"                                                                         \
            ".byte 0\n"                                                                                      \
            ".popsection");                                                                                  \
    extern const char(name)[] __attribute__((visibility("hidden")))
