package diskspace

// OnDisk rounds a file's size up to whole blocks.
func OnDisk(size int64) int64 {
	const block = 4 << 10
	return (size + block - 1) / block * block
}
