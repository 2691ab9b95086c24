#!/usr/bin/env bash
# Runs a compiler. A subproject's files get the paths that they have in Tenon's own build, so that
# the compiler cache knows them. The test links build/subprojects/tenon to subprojects/tenon/build.
if [[ " $* " == *' -c '* && ${*: -1} == *subprojects/tenon/* ]]; then
  cd -P subprojects/tenon || exit
  set -- "${@/subprojects\/tenon\//}"
  set -- "${@/%-I..\/subprojects\/tenon/-I..}"
  set -- "${@/%-Isubprojects\/tenon/-I.}"
fi
exec "$@"
