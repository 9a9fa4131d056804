name: Release
on:
  push: {tags: ["v*"]}
permissions: {contents: read}
jobs:
  binary:
    strategy:
      matrix:
        include:
          - {runner: ubuntu-22.04, name: linux-amd64}
          - {runner: ubuntu-22.04-arm, name: linux-arm64}
          - {runner: macos-14, name: darwin-arm64}
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal && cargo +1.95 build --locked --release
      - name: The tag must be the crate's version
        run: test "$(target/release/towline --version)" = "towline ${GITHUB_REF_NAME#v}"
      - run: tar -czf "towline-${{ matrix.name }}.tar.gz" LICENSE -C target/release towline
      - uses: actions/upload-artifact@v4
        with: {name: "${{ matrix.name }}", path: "*.tar.gz"}
  publish:
    needs: binary
    runs-on: ubuntu-24.04
    permissions: {contents: write, packages: write}
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v4
      - uses: azure/setup-helm@v4
      - uses: actions/download-artifact@v4
        with: {path: dist, merge-multiple: true}
      - name: Publish the image, the charts and the binaries
        run: |
          version=${GITHUB_REF_NAME#v} image=ghcr.io/${GITHUB_REPOSITORY,,}
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker build --tag "$image:$version" . && docker push "$image:$version"
          for chart in towline towline-agent; do
            sed -i "s|repository: towline$|repository: $image|" "charts/$chart/values.yaml"
            helm package "charts/$chart" --version "$version" --app-version "$version" --destination dist
            helm push "dist/$chart-$version.tgz" "oci://$image/charts"
          done
          (cd dist && sha256sum -- * >SHA256SUMS)
          gh release create "$GITHUB_REF_NAME" --generate-notes dist/*
