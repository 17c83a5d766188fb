// Package registry serves npm packages on loopback, so that tests can drive
// the real npm with no network.
package registry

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
	"sync"
	"testing"
)

// Package is one version of a package.
type Package struct {
	Name, Version string
	// Manifest holds further fields of package.json, such as bin.
	Manifest map[string]any
	// Files are contents by path.
	Files map[string]string
}

func (p Package) tarballPath() string {
	return fmt.Sprintf("/%s/-/%s-%s.tgz", p.Name, path.Base(p.Name), p.Version)
}

// Registry is an npm registry that lasts as long as its test.
type Registry struct {
	URL string

	t  testing.TB
	mu sync.Mutex
	// Both are by the path of their URL.
	packuments map[string]*packument
	tarballs   map[string][]byte
	requests   []string
}

// packument is npm's word for the list of a package's versions.
type packument struct {
	Name     string            `json:"name"`
	Tags     map[string]string `json:"dist-tags"`
	Versions map[string]any    `json:"versions"`
}

// New starts a registry that has these packages.
func New(t testing.TB, packages ...Package) *Registry {
	t.Helper()
	r := &Registry{t: t, packuments: map[string]*packument{}, tarballs: map[string][]byte{}}
	server := httptest.NewServer(http.HandlerFunc(r.serve))
	t.Cleanup(server.Close)
	r.URL = server.URL
	for _, p := range packages {
		r.Publish(p)
	}
	return r
}

// Publish adds a version, and tags it as the latest.
func (r *Registry) Publish(p Package) {
	r.t.Helper()
	manifest := map[string]any{"name": p.Name, "version": p.Version}
	maps.Copy(manifest, p.Manifest)
	tarball, err := pack(manifest, p.Files)
	if err != nil {
		r.t.Fatal(err)
	}
	sum := sha512.Sum512(tarball)
	manifest["dist"] = map[string]string{"tarball": r.URL + p.tarballPath(), "integrity": "sha512-" + base64.StdEncoding.EncodeToString(sum[:])}

	r.mu.Lock()
	defer r.mu.Unlock()
	doc := r.packuments["/"+p.Name]
	if doc == nil {
		doc = &packument{Name: p.Name, Tags: map[string]string{}, Versions: map[string]any{}}
		r.packuments["/"+p.Name] = doc
	}
	doc.Tags["latest"], doc.Versions[p.Version] = p.Version, manifest
	r.tarballs[p.tarballPath()] = tarball
}

// Requests returns the paths that have been asked for, oldest first.
func (r *Registry) Requests() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.requests)
}

// Downloads counts the requests for a version's tarball.
func (r *Registry) Downloads(p Package) int {
	return len(slices.DeleteFunc(r.Requests(), func(path string) bool { return path != p.tarballPath() }))
}

func (r *Registry) serve(w http.ResponseWriter, req *http.Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.requests = append(r.requests, req.URL.Path)
	// A write fails only if npm has gone, which its test will notice.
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

func pack(manifest map[string]any, files map[string]string) ([]byte, error) {
	data, err := json.Marshal(manifest)
	all := map[string]string{"package.json": string(data)}
	maps.Copy(all, files)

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
