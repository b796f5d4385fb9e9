mkdir -p path/to
cp -r tools/isobit/sample path/to/checkpoint
