package tree

// Listed is one of a directory's entries, less its sum and target.
type Listed struct {
	Name string
	Entry
	Stamp Stamp
}
