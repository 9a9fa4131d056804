# shellcheck shell=bash
# Writes container images without a container engine.

write_image() { # OUTPUT NAME ENTRYPOINT_JSON USER DIRECTORY... (one layer each)
  local work layer digests=() layers=() architecture
  work=$(mktemp -d)
  for layer in "${@:5}"; do
    tar -C "$layer" --sort=name --mtime=@0 --owner=0 --group=0 --numeric-owner -cf "$work/${#layers[@]}.tar" .
    digests+=("\"sha256:$(openssl dgst -sha256 -r "$work/${#layers[@]}.tar" | cut -c1-64)\"")
    layers+=("\"${#layers[@]}.tar\"")
  done
  architecture=$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')
  local IFS=,
  cat >"$work/config.json" <<JSON
{"os": "linux", "architecture": "$architecture", "rootfs": {"type": "layers", "diff_ids": [${digests[*]}]},
 "config": {"Entrypoint": $3, "User": "$4", "Env": ["PATH=/usr/local/bin:/bin"]}}
JSON
  echo "[{\"Config\": \"config.json\", \"RepoTags\": [\"$2\"], \"Layers\": [${layers[*]}]}]" >"$work/manifest.json"
  (cd "$work" && tar -c ./*.json ./*.tar --transform 's,^\./,,') >"$1"
  rm -r "$work"
}
