package umask

// IsKnown is false on a system that has no such mask.
const IsKnown = false

func read() Mask { return 0 }
