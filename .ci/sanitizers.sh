# shellcheck shell=bash
# shellcheck disable=SC2154 # .ci/run sources this, and sets root and build.

# needed_targets FOLDER [TEST...]: what these tests depend on, and all that they might load. With no test, the
# whole suite `unit`.
needed_targets() {
  local folder=$1
  shift
  jq -r --slurpfile tests "$folder/meson-info/intro-tests.json" --arg folder "$folder/" '
    def chosen: if $ARGS.positional == [] then .suite | index("fairlead:unit") else .name | IN($ARGS.positional[]) end;
    [$tests[0][] | select(chosen) | .depends[]] as $needed
    | .[] | select((.id | IN($needed[])) or (.type | startswith("shared"))) | .filename[] | ltrimstr($folder)
  ' "$folder/meson-info/intro-targets.json" --args "$@"
}

# compile_sanitized FOLDER SANITIZERS UNITY [TEST...]
compile_sanitized() {
  local folder=$1 sanitizers=$2 unity=$3
  shift 3
  # clang and lld take half the time of g++ and ld. Warnings are left to the plain build.
  local batching="/usr/bin/python3 -B '$root/.ci/batch_compile.py' clang++"
  # Functions from dlsym are called as returning int where their makers say an enum, which only clang's UBSan minds.
  local flags="-gline-tables-only -fno-sanitize=function"
  rm -f "$folder"/*.pch # The system's headers may have changed.
  CC=clang CXX=$batching CXX_LD=lld configure "$folder" \
    -Dwerror=false -Dwarning_level=0 -Dtests=enabled -Dmpi=disabled -Dcommand=disabled "-Db_sanitize=$sanitizers" \
    -Db_lundef=false -Db_pch=false -Doptimization=0 "-Dcpp_args=$flags" "-Dunity=$unity" -Dunity_size=1000 &&
    ninja -C "$folder" build.ninja &&
    needed_targets "$folder" "$@" | xargs -d '\n' ninja -C "$folder" -j "$(nproc)"
}

# sanitized_unit_tests NAME SANITIZERS [TEST...]: with no test, the whole suite `unit`.
sanitized_unit_tests() {
  local folder=$build-$1 sanitizers=$2
  shift 2
  if ! compile_sanitized "$folder" "$sanitizers" on "$@"; then
    say "the build in batches failed, so building file by file"
    folder+=-by-file
    compile_sanitized "$folder" "$sanitizers" off "$@"
  fi
  wait_for_other_compilers
  # Older sanitizers cannot cope with the address randomisation of newer kernels.
  local fixed_addresses=(setarch --addr-no-randomize)
  "${fixed_addresses[@]}" true 2>/dev/null || fixed_addresses=()
  # By default TSan sleeps for a second at each exit, and some tests fork dozens of times.
  UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1 TSAN_OPTIONS=halt_on_error=1:atexit_sleep_ms=50 \
    "${fixed_addresses[@]}" meson test -C "$folder" --no-rebuild --suite unit --print-errorlogs \
    --timeout-multiplier 5 "$@"
}
