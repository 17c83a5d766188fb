// Package treetest compares directory trees in tests. It shares no code with
// the packages that it checks.
package treetest

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// T is what testing.T and rapid.T have in common.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
}

// Listing has the type, mode and content of each path in a tree.
type Listing map[string]string

// List reads the tree at dir, less whatever has one of the skipped names.
func List(t T, dir string, skip ...string) Listing {
	t.Helper()
	must := func(err error) {
		if err != nil {
			t.Fatalf("listing a tree: %v", err)
		}
	}
	l := Listing{}
	must(filepath.Walk(dir, func(p string, info fs.FileInfo, err error) error {
		must(err)
		if slices.Contains(skip, info.Name()) {
			if info.IsDir() {
				return filepath.SkipDir
			}
			return nil
		}
		var content string
		if info.Mode().IsRegular() {
			data, err := os.ReadFile(p)
			must(err)
			content = string(data)
		} else if info.Mode()&fs.ModeSymlink != 0 {
			content, err = os.Readlink(p)
			must(err)
		}
		if p != dir {
			l[filepath.ToSlash(p[len(dir)+1:])] = fmt.Sprintf("%v %q", info.Mode(), content)
		}
		return nil
	}))
	return l
}

// Equal stops the test unless the listings are the same.
func Equal(t T, when string, got, want Listing) {
	t.Helper()
	both := maps.Clone(got)
	maps.Copy(both, want)
	var report strings.Builder
	for _, p := range slices.Sorted(maps.Keys(both)) {
		if got[p] != want[p] {
			fmt.Fprintf(&report, "\n%q is [%.200s], want [%.200s]", p, got[p], want[p])
		}
	}
	if report.Len() > 0 {
		t.Fatalf("%s:%s", when, &report)
	}
}
