# Sets cargo up to link for Windows, with MinGW's libraries in the place of Microsoft's.

WINDOWS=x86_64-pc-windows-msvc
MINGW=/usr/x86_64-w64-mingw32/lib
LINKED=$TOOLS/windows-linked
LINKER=$(rustc --print target-libdir)/../bin/rust-lld
mkdir -p "$LINKED"

for library in advapi32 bcrypt cfgmgr32 dbghelp kernel32 ntdll user32 userenv ws2_32; do
  ln -sf "$MINGW/lib$library.a" "$LINKED/$library.lib"
done
ln -sf "$MINGW/libucrtbase.a" "$LINKED/msvcrt.lib"
ln -sf "$MINGW/libucrtbase.a" "$LINKED/legacy_stdio_definitions.lib"

rustc_for_windows() {
  rustc --edition 2024 --target $WINDOWS --sysroot "$TOOLS/windows" -C "linker=$LINKER" "$@"
}
rustc_for_windows -O -C panic=abort --crate-type lib --emit obj -o "$LINKED/runtime.o" "$ROOT/.ci/wine.d/runtime.rs"
rustc_for_windows -O -C panic=abort --crate-type cdylib -C link-args="-noentry -nodefaultlib" \
  --out-dir "$LINKED" "$ROOT/.ci/wine.d/bcryptprimitives.rs"

LINK_FLAGS=(-L "$LINKED" -C strip=symbols)
for argument in -lldmingw -entry:mainCRTStartup -subsystem:console -alternatename:__image_base__=__ImageBase \
  "$LINKED/runtime.o" "$MINGW"/{crt2.o,libmingw32.a,libmingwex.a}; do
  LINK_FLAGS+=(-C "link-arg=$argument")
done
export CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_LINKER=$LINKER
export CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS="--sysroot $TOOLS/windows ${LINK_FLAGS[*]}"
