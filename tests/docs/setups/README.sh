mkdir -p path/to
cp -r tools/sample path/to/checkpoint
