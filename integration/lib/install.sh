# shellcheck shell=bash
# Puts Towline on the local cluster.

inside() { "$ROOT/integration/cluster" exec "$@"; }

remove_cluster_at_exit() {
  trap 'say "Removing the cluster"; "$ROOT/integration/cluster" down' EXIT
  trap 'exit 130' INT TERM HUP
}

# CHART names another chart than the working tree's.
install_towline() { # IMAGE_ARCHIVE TAG [HELM_FLAG]...
  local was_there
  say "Importing the image"
  inside ctr images import "$1" >/dev/null
  say "Installing the chart"
  was_there=$(inside helm list --namespace towline-system --short)
  inside helm upgrade --install towline "${CHART:-$ROOT/charts/towline}" --namespace towline-system --create-namespace \
    --set-string "image.tag=$2" "${@:3}" >/dev/null
  # The tag is the same, so the pods would keep the old image.
  [[ -z $was_there ]] || inside kubectl --namespace towline-system rollout restart deployment >/dev/null
  inside kubectl --namespace towline-system rollout status deployment --timeout=3m >/dev/null
}
