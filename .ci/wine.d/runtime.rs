//! The few symbols that Rust expects of Microsoft's C runtime, and that MinGW's lacks.
#![no_std]

core::arch::global_asm!(
    ".data",
    ".globl _fltused",
    "_fltused: .long 0",
    // Panics name this table of C++'s, but never call through it.
    ".globl \"??_7type_info@@6B@\"",
    "\"??_7type_info@@6B@\": .quad 0",
    // This touches each page of a large stack frame in turn, so that the stack grows. Its size is in rax.
    ".text",
    ".globl __chkstk, ___chkstk_ms",
    "__chkstk:",
    "___chkstk_ms:",
    "    push rax",
    "    push rcx",
    "    lea rcx, [rsp + 24]",
    "2:  sub rcx, 4096",
    "    test [rcx], rcx",
    "    sub rax, 4096",
    "    jg 2b",
    "    pop rcx",
    "    pop rax",
    "    ret",
);
