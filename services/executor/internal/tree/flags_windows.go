package tree

import "os"

// ReadFlags open a file for reading.
const ReadFlags = os.O_RDONLY
