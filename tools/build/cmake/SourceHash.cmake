# Script mode: writes OUTPUT, a C++ file with the SHA-256 of FILES, which are relative to ROOT.

set(listing "")
foreach(name IN LISTS FILES)
  file(SHA256 ${ROOT}/${name} hash)
  string(APPEND listing "${hash}  ${name}\n")
endforeach()
string(SHA256 hash "${listing}")
file(WRITE ${OUTPUT} "namespace isobit::tools {
extern const char* const kSourceHash = \"${hash}\";
}
")
