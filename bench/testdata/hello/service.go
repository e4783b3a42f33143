//go:build service

package main

import (
	"encoding/json"
	"log"
	"net/http"
	"os"
)

// With the tag service, hello links what a small service would.
func init() {
	if len(os.Args) > 1 {
		log.Fatal(http.ListenAndServe(os.Args[1], http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_ = json.NewEncoder(w).Encode(r.Header) // the client has left
		})))
	}
}
