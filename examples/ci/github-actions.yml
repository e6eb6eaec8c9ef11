# A suite and a campaign, each in four shards. Put it in .github/workflows of a repository that has wavetank's source
# at its root, or change the build step to fetch it.
name: wavetank

on:
  pull_request:
  schedule:
    - cron: "0 22 * * *"

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: cargo build --release --locked --package wavetank
      - uses: actions/upload-artifact@v4
        with:
          name: wavetank
          path: target/release/wavetank

  shard:
    needs: build
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    env:
      SHARD: ${{ matrix.shard }}
      SHARDS: ${{ strategy.job-total }}
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: wavetank
      - run: sudo install wavetank /usr/local/bin
      # Only the merged result decides, so a failure (1) or a case that is not judged (3) does not end this job.
      # Add `--baseline FILE` here to allow known failures.
      - name: Suite
        run: |
          mkdir results
          wavetank conform --suite isa --timeout 60 --shard "$SHARD/$SHARDS" --json "results/suite-$SHARD.json" \
            || [ $? != 2 ]
      # Replace this with the build of llc that is to be judged.
      - name: Install llc
        if: github.event_name == 'schedule'
        run: |
          curl --fail --silent --show-error --remote-name https://apt.llvm.org/llvm.sh
          sudo bash llvm.sh 22
          sudo apt-get install --yes llvm-22
      - name: Campaign
        if: github.event_name == 'schedule'
        run: |
          wavetank campaign --llc llc-22 --mcpu gfx942,gfx1250 --seconds 3000 --seed "$GITHUB_RUN_NUMBER" \
            --shard "$SHARD/$SHARDS" --out "results/campaign-$SHARD" || [ $? = 1 ]
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: shard-${{ matrix.shard }}
          path: results

  merge:
    needs: shard
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: wavetank
      - run: sudo install wavetank /usr/local/bin
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-*
          merge-multiple: true
          path: results
      - run: mkdir merged
      - name: Campaign
        if: github.event_name == 'schedule'
        run: |
          wavetank merge results/campaign-* --out merged/campaign || [ $? = 1 ]
          cat merged/campaign/summary.md >> "$GITHUB_STEP_SUMMARY"
      # This fails if a test does, or if a shard is missing.
      - name: Suite
        run: wavetank merge results/suite-*.json --junit merged/junit.xml
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: merged
          path: merged
