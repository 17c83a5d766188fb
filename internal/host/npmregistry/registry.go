// Package npmregistry serves npm packages on loopback, so that the drill and the
// tests can drive the real npm with no network.
package npmregistry

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha512"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync"
	"time"
)

// Package is one version of a package.
type Package struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	// Files are contents by path.
	Files map[string]string `json:"-"`

	Bin          map[string]string `json:"bin,omitempty"`
	Dependencies map[string]string `json:"dependencies,omitempty"`
	Optional     map[string]string `json:"optionalDependencies,omitempty"`
	Engines      map[string]string `json:"engines,omitempty"`
	Scripts      map[string]string `json:"scripts,omitempty"`
}

// Spec returns name@version.
func (p Package) Spec() string { return p.Name + "@" + p.Version }

// TarballPath returns the path at which the package's files are served.
func (p Package) TarballPath() string {
	return fmt.Sprintf("/%s/-/%s-%s.tgz", p.Name, path.Base(p.Name), p.Version)
}

// Registry is an npm registry.
type Registry struct {
	*httptest.Server

	mu sync.Mutex
	// Both are by the path of their URL.
	packuments map[string]*packument
	tarballs   map[string][]byte
	requests   []string
	intercept  func(http.ResponseWriter, *http.Request) bool
}

// packument is npm's word for the list of a package's versions.
type packument struct {
	Name     string               `json:"name"`
	Tags     map[string]string    `json:"dist-tags"`
	Versions map[string]version   `json:"versions"`
	Time     map[string]time.Time `json:"time"`
}

type version struct {
	Package
	Dist map[string]string `json:"dist"`
}

// Start starts an empty registry.
func Start() *Registry {
	r := &Registry{packuments: map[string]*packument{}, tarballs: map[string][]byte{}}
	r.Server = httptest.NewServer(http.HandlerFunc(r.serve))
	return r
}

// Settings returns the lines of an .npmrc that has npm use this registry alone.
func (r *Registry) Settings() string {
	return "registry=" + r.URL + "\nnoproxy=127.0.0.1\nfetch-retries=0\naudit=false\n"
}

// IsNPMVariable reports whether a NAME=value entry is one of npm's settings,
// which would win over an .npmrc.
func IsNPMVariable(entry string) bool {
	return strings.HasPrefix(strings.ToLower(entry), "npm_config_")
}

// Publish adds a version, and tags it as the latest.
func (r *Registry) Publish(p Package) error {
	tarball, err := pack(p)
	if err != nil {
		return err
	}
	sum := sha512.Sum512(tarball)
	dist := map[string]string{"tarball": r.URL + p.TarballPath(), "integrity": "sha512-" + base64.StdEncoding.EncodeToString(sum[:])}

	r.mu.Lock()
	defer r.mu.Unlock()
	doc := r.packuments["/"+p.Name]
	if doc == nil {
		doc = &packument{Name: p.Name, Tags: map[string]string{}, Versions: map[string]version{}, Time: map[string]time.Time{}}
		r.packuments["/"+p.Name] = doc
	}
	doc.Tags["latest"], doc.Versions[p.Version], doc.Time[p.Version] = p.Version, version{p, dist}, time.Now()
	r.tarballs[p.TarballPath()] = tarball
	return nil
}

// Intercept lets a function see each request first, and report that it has answered it.
func (r *Registry) Intercept(f func(http.ResponseWriter, *http.Request) bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.intercept = f
}

// Requests returns the paths that have been asked for, oldest first.
func (r *Registry) Requests() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.requests)
}

// Downloads counts the requests for a version's tarball.
func (r *Registry) Downloads(p Package) int {
	return len(slices.DeleteFunc(r.Requests(), func(path string) bool { return path != p.TarballPath() }))
}

func (r *Registry) serve(w http.ResponseWriter, req *http.Request) {
	r.mu.Lock()
	r.requests = append(r.requests, req.URL.Path)
	intercept := r.intercept
	r.mu.Unlock()
	if intercept != nil && intercept(w, req) {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	// A write fails only if npm has gone, which its caller will notice.
	if tarball, ok := r.tarballs[req.URL.Path]; ok {
		_, _ = w.Write(tarball)
	} else if doc, ok := r.packuments[req.URL.Path]; ok {
		w.Header().Set("Content-Type", "application/json")
		// This lets npm's copy go stale, as it does with a public registry.
		w.Header().Set("Cache-Control", "public, max-age=300")
		_ = json.NewEncoder(w).Encode(doc)
	} else {
		http.Error(w, `{"error":"Not found"}`, http.StatusNotFound)
	}
}

func pack(p Package) ([]byte, error) {
	manifest, err := json.Marshal(p)
	all := map[string]string{"package.json": string(manifest)}
	maps.Copy(all, p.Files)

	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	archive := tar.NewWriter(zipped)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		headerErr := archive.WriteHeader(&tar.Header{Name: "package/" + name, Mode: 0o644, Size: int64(len(all[name]))})
		_, writeErr := archive.Write([]byte(all[name]))
		err = errors.Join(err, headerErr, writeErr)
	}
	err = errors.Join(err, archive.Close(), zipped.Close())
	return out.Bytes(), err
}
