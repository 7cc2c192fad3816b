//! The library from which Rust takes random bytes. Debian's wine 8.0 lacks it.
#![no_std]

#[link(name = "advapi32", kind = "raw-dylib")]
unsafe extern "system" {
    /// This is `RtlGenRandom`.
    fn SystemFunction036(buffer: *mut u8, length: u32) -> u8;
}

#[unsafe(no_mangle)]
unsafe extern "system" fn ProcessPrng(buffer: *mut u8, length: usize) -> i32 {
    unsafe { SystemFunction036(buffer, length as u32) }.into()
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    loop {}
}
