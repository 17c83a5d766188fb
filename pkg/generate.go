// Package pkg holds Recoup's only public Go code: the API's generated clients, in api/.
package pkg

//go:generate go -C .. tool -modfile=tools/go.mod buf generate
