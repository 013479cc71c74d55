name: Image

on:
  push:
    tags: ["v[0-9]*"]
  pull_request:
    paths:
      - .ci/image.sh
      - .dockerignore
      - .github/workflows/image.yml
      - Containerfile
      - pyproject.toml

permissions:
  contents: read
  packages: write

jobs:
  image:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      # The label ties the package to this repository on GitHub.
      - name: Build and test
        run: bash .ci/image.sh --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
      - name: Publish
        if: github.ref_type == 'tag'
        env:
          NAME: ghcr.io/${{ github.repository }}
          TOKEN: ${{ github.token }}
        run: |
          version=${GITHUB_REF_NAME#v}
          if ! grep -qxF "VERSION = \"$version\"" adaptiseq_wf/version.py; then
            echo "::error::The tag $GITHUB_REF_NAME is not the version in adaptiseq_wf/version.py."
            exit 1
          fi
          buildah login --username "$GITHUB_ACTOR" --password-stdin ghcr.io <<<"$TOKEN"
          # The name of an image must be in lower case, and that of a repository need not be.
          buildah push localhost/adaptiseq-wf "docker://${NAME,,}:$version"
