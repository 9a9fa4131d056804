# shellcheck shell=bash
# Settings and helpers shared by the scripts in integration/.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
NODE_IP=10.244.0.1
export ROOT NODE_IP
export TOWLINE_TOOLS=${TOWLINE_TOOLS:-/var/tmp/towline-tools}
export TOWLINE_CLUSTER=${TOWLINE_CLUSTER:-/var/tmp/towline-cluster}
export PATH=$TOWLINE_TOOLS/bin:$PATH:/usr/sbin:/sbin

say() { printf '==> %s\n' "$*" >&2; }

die() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}

# Points every client at the local cluster, so the user's own kubeconfig is never read or written.
use_local_cluster() {
  export KUBECONFIG=$TOWLINE_CLUSTER/kubeconfig KUBECACHEDIR=$TOWLINE_CLUSTER/cache
  export CONTAINERD_ADDRESS=$TOWLINE_CLUSTER/containerd.sock CONTAINERD_NAMESPACE=k8s.io
  unset HELM_KUBECONTEXT HELM_NAMESPACE http_proxy https_proxy all_proxy HTTP_PROXY HTTPS_PROXY ALL_PROXY
}

require_linux_root() {
  local other='To use kind or an existing cluster instead, see "Install" in README.md.'
  [[ $(uname -s) == Linux ]] || die "the local cluster needs Linux. $other"
  [[ $(id -u) == 0 ]] || die "the local cluster needs root: run 'sudo -E env PATH=\"\$PATH\" make ...'. $other"
}

retry_until() { # SECONDS COMMAND...
  local give_up=$((SECONDS + $1))
  until "${@:2}" &>/dev/null; do
    ((SECONDS < give_up)) || die "gave up waiting for '${*:2}'; the logs are in $TOWLINE_CLUSTER/log"
    sleep 0.1
  done
}
