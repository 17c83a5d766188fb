package journal

import "io/fs"

func ownerOf(fs.FileInfo) owner { return owner{} }

func mayNotChown(error) bool { return true }
