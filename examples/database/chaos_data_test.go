//go:build cluster

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kinship/kinship/hashkey"
	"github.com/kinship/kinship/names"
)

// This file checks that no data is lost unless deleteData gave it up, when asked with its Database's latest version.
//
// A user can always edit a Database just after the operator has read it. So the latest version is the one that the API server
// last gave to the replica, and each delete needs a read of its own. The proxies see both, and no check depends on timing.

const (
	retainedCount = "checked: claims and passwords that had to be retained"
	passwordCount = "checked: claims that had to keep one password"
)

var (
	databasePath = regexp.MustCompile(`/namespaces/[^/]+/databases/[^/]+$`)
	dataPaths    = regexp.MustCompile(`/namespaces/([^/]+)/(persistentvolumeclaims|secrets)/([^/]+)$`)
)

// A ledger has what the proxies know about deleting data. It is safe for concurrent use.
type ledger struct {
	reads    sync.Map // the *Database for each read that no delete has used yet
	givenUp  sync.Map // has the UIDs of data that may go
	orphaned sync.Map // has the UIDs of the Databases that got an orphaning delete
	judged   atomic.Int64
}

type databaseRead struct {
	replica string
	db      names.ID
}

func (l *ledger) orphan(db types.UID) { l.orphaned.Store(db, true) }

func (l *ledger) isOrphaned(db types.UID) bool {
	_, ok := l.orphaned.Load(db)
	return ok
}

// peek returns a body's bytes, and leaves them to be read again.
func peek(body *io.ReadCloser) ([]byte, error) {
	data, err := io.ReadAll(*body)
	_ = (*body).Close()
	*body = io.NopCloser(bytes.NewReader(data))
	return data, err
}

// recordRead notes the version of a Database that a replica has read from the API server.
func (c *chaos) recordRead(replica string, response *http.Response) {
	r := response.Request
	if r.Method != http.MethodGet || response.StatusCode != http.StatusOK || !databasePath.MatchString(r.URL.Path) {
		return
	}
	db := &Database{}
	if data, err := peek(&response.Body); err == nil && assert.NoError(c.t, json.Unmarshal(data, db)) {
		c.ledger.reads.Store(databaseRead{replica, names.IDOf(databaseKind.GroupKind(), db)}, db)
	}
}

// judgeDelete enters a replica's delete of data in the ledger, if deleteData allows it. It runs before the request is
// sent, because the replica may be killed before the response.
func (c *chaos) judgeDelete(replica string, r *http.Request) {
	path := dataPaths.FindStringSubmatch(r.URL.Path)
	if r.Method != http.MethodDelete || path == nil {
		return
	}
	var child client.Object = &corev1.PersistentVolumeClaim{}
	if path[2] == "secrets" {
		child = &corev1.Secret{}
	}
	body, err := peek(&r.Body)
	if err != nil || admin.Get(context.WithoutCancel(r.Context()), client.ObjectKey{Namespace: path[1], Name: path[3]}, child) != nil {
		return // if it deletes anything, checkData will miss the entry
	}
	options := &metav1.DeleteOptions{}
	_, _, err = serializer.NewCodecFactory(admin.Scheme()).UniversalDeserializer().Decode(body, nil, options)
	if !assert.NoError(c.t, err) || path[2] == "secrets" && !isRetained(child) || isRefused(options.Preconditions, child) {
		return
	}
	c.ledger.judged.Add(1)
	read, ok := c.ledger.reads.LoadAndDelete(databaseRead{replica, ownerOf(child)})
	if !assert.True(c.t, ok, "%s deleted %s without a read of its Database", replica, r.URL.Path) {
		return
	}
	db := read.(*Database)
	if db.DeletionTimestamp == nil {
		assert.Regexp(c.t, fmt.Sprintf(`^data-.*-[%d-9]$`, db.Spec.Replicas), child.GetName(), "%s deleted what version %s of its Database uses", replica, db.ResourceVersion)
	}
	if assert.True(c.t, deleteData(db, child), "%s deleted %s, which version %s of its Database keeps", replica, r.URL.Path, db.ResourceVersion) &&
		assert.False(c.t, db.DeletionTimestamp != nil && c.ledger.isOrphaned(db.UID), "%s deleted %s, which is orphaned", replica, r.URL.Path) {
		c.ledger.givenUp.Store(child.GetUID(), true)
	}
}

func isRefused(p *metav1.Preconditions, obj client.Object) bool {
	return p != nil && (p.UID != nil && *p.UID != obj.GetUID() || p.ResourceVersion != nil && *p.ResourceVersion != obj.GetResourceVersion())
}

func ownerOf(child client.Object) names.ID {
	for _, stamp := range hashkey.Stamps(child) {
		if stamp.Key == markerKey {
			return stamp.Owner
		}
	}
	return names.ID{}
}

// checkData fails if data has gone that is not in the ledger, whoever deleted it. A user who deletes some takes it out of c.data.
func (c *chaos) checkData() {
	for uid, key := range c.data {
		if now := c.objects[key]; now == nil || now.GetUID() != uid || now.GetDeletionTimestamp() != nil {
			_, givenUp := c.ledger.givenUp.Load(uid)
			require.True(c.t, givenUp, "%s is lost, and DeleteData did not give it up", key)
			delete(c.data, uid)
		}
	}
	for _, t := range c.tenants {
		for _, child := range c.dataOf(t) {
			// A password that an operator creates while it forgets Retain is an ordinary child, until it has the record.
			if _, known := c.data[child.GetUID()]; !known && (!t.forgot || isRetained(child) || chaosKeyOf(child) != t.password) {
				c.data[child.GetUID()] = chaosKeyOf(child)
				c.counts[retainedCount]++
			}
		}
	}
}

// dataOf returns the claims and the password of t's Databases, apart from those that are being deleted.
func (c *chaos) dataOf(t *tenant) []*unstructured.Unstructured {
	return c.present(slices.Concat(t.claims, []chaosKey{t.password}))
}

func (c *chaos) present(keys []chaosKey) (objs []*unstructured.Unstructured) {
	for _, key := range keys {
		if u := c.objects[key]; u != nil && u.GetDeletionTimestamp() == nil {
			objs = append(objs, u)
		}
	}
	return objs
}

// checkPassword checks that one claim never sees two passwords.
func (c *chaos) checkPassword(t *tenant, claim *unstructured.Unstructured) {
	password, known := c.objects[t.password], c.passwords[claim.GetUID()]
	if password == nil {
		return
	}
	if known == nil || !cmp.Equal(known.Object["data"], password.Object["data"]) {
		// The claim was listed first. If it is still there, the two were there together.
		now := claim.DeepCopy()
		if !c.succeeded(admin.Get(c.t.Context(), client.ObjectKeyFromObject(now), now)) || now.GetUID() != claim.GetUID() || now.GetDeletionTimestamp() != nil {
			return
		}
		require.Nil(c.t, known, "%s was made again while %s was there", t.password, chaosKeyOf(claim))
		c.counts[passwordCount]++
	}
	c.passwords[claim.GetUID()] = password // with its latest marks
}
