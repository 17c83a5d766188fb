package host

import (
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"

	"github.com/recoup/recoup/internal/base/paths"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/sources"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

// Roots are the directories that a shared host works under.
type Roots []string

// NewRoots resolves the links in each directory's path.
func NewRoots(dirs ...string) (roots Roots, _ error) {
	for _, dir := range dirs {
		canonical, err := paths.Canonical(dir)
		if err != nil || !filepath.IsAbs(dir) {
			return nil, fmt.Errorf("--roots: %q must be the absolute path of a directory", dir)
		}
		roots = append(roots, canonical)
	}
	return roots, nil
}

// Inspect refuses a request to a host service that names a place outside the roots.
// The contract marks the fields, so no handler can forget to ask.
func (r Roots) Inspect(method string, req proto.Message) error {
	if !strings.HasPrefix(method, "/recoup.executor.") && !strings.HasPrefix(method, "/recoup.materializer.") {
		return nil
	}
	return protorange.Range(req.ProtoReflect(), func(at protopath.Values) error {
		last := at.Index(-1)
		if field := last.Step.FieldDescriptor(); field == nil || proto.GetExtension(field.Options(), commonv1.E_HostPath) != true {
			return nil
		}
		if place := last.Value.String(); !r.allow(place) {
			return apierr.New(apierr.Forbidden, "%.300q is outside this host's roots; give a repository's URL, or have the operator add it to --roots", place)
		}
		return nil
	})
}

func (r Roots) allow(place string) bool {
	if u, err := url.Parse(place); strings.HasPrefix(strings.ToLower(place), "file:") {
		return err == nil && r.contain(u.Path)
	}
	return sources.IsURL(place) && !filepath.IsAbs(place) || r.contain(place)
}

func (r Roots) contain(path string) bool {
	canonical, err := paths.Canonical(path)
	if err != nil {
		// A link to nothing counts by where it is, so that a launch can still mend it.
		parent, _ := filepath.Split(path)
		canonical, err = paths.Canonical(parent)
	}
	return err == nil && filepath.IsAbs(path) && slices.ContainsFunc(r, func(root string) bool { return paths.Within(root, canonical) })
}
