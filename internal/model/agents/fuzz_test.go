package agents_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/recoup/recoup/internal/model/agents"
	"github.com/recoup/recoup/internal/model/apierr"
)

// What is accepted goes to npx as it is, so npm must not read it as a flag, a file, a URL or a range.
func FuzzParsePackage(f *testing.F) {
	for _, spec := range []string{"a@1.2.3", "@scope/a.b_c-d@10.20.30", "a.tgz@1.0.0", "-a@1.2.3", "owner/repo@1.2.3", "a@^1.2.3", "a@1.2.3-rc.1", "a@npm:b@1.2.3"} {
		f.Add(spec)
	}
	f.Fuzz(func(t *testing.T, spec string) {
		pkg, err := agents.ParsePackage(spec)
		if err != nil {
			if !apierr.Is(err, apierr.InvalidArgument) {
				t.Fatalf("%q is refused with %v", spec, err)
			}
			return
		}
		if pkg.String() != spec {
			t.Fatalf("%q became %q, which has another tree", spec, pkg)
		}
		name, scoped := strings.CutPrefix(pkg.Name, "@")
		parts := strings.Split(name, "/")
		if scoped != (len(parts) == 2) || len(parts) > 2 {
			t.Fatalf("npm reads %q as a repository or a folder", spec)
		}
		for _, part := range parts {
			if strings.IndexAny(part, "-._") == 0 || part == "" || strings.ContainsAny(part, "@:#\\ \t\n$`'\"") {
				t.Fatalf("%q is accepted with the name %q", spec, part)
			}
		}
		numbers := strings.Split(pkg.Version, ".")
		for _, number := range numbers {
			if n, err := strconv.ParseUint(number, 10, 53); err != nil || strconv.FormatUint(n, 10) != number || len(numbers) != 3 {
				t.Fatalf("the version of %q is not exact", spec)
			}
		}
	})
}
