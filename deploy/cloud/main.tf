# Pub/Sub, and the least rights that each service needs. Indexes and rules go through firebase.json.

terraform {
  required_providers {
    google = { source = "hashicorp/google", version = "~> 7.0" }
  }
}

provider "google" {
  project = var.project
}

variable "project" {
  type = string
}

variable "bucket" {
  description = "AFTERWORD_BUCKET: an existing bucket, which is Omi's own if its audio is to be kept."
  type        = string
}

variable "audio_buckets" {
  description = "AFTERWORD_RECORDINGS_BUCKET, _CANONICAL_AUDIO_BUCKET and _DERIVED_AUDIO_BUCKET, where they are set."
  type        = set(string)
  default     = []
}

variable "deletion_only_buckets" {
  description = "AFTERWORD_SPEECH_PROFILES_BUCKET, _SYNCING_BUCKET and _CHAT_FILES_BUCKET, where they are set."
  type        = set(string)
  default     = []
}

variable "namespace" {
  description = "The Kubernetes namespace."
  type        = string
  default     = "afterword"
}

variable "topics" {
  description = "Generated from the protos into topics.auto.tfvars.json."
  type        = map(object({ publishers = list(string), subscriptions = map(string), ack_seconds = number }))
}

locals {
  services   = toset(["memory", "tasks", "conversations", "privacy"])
  blob_users = toset(["conversations", "privacy"])
  members    = { for name, account in google_service_account.service : name => account.member }
  publishers = merge([
    for topic, declared in var.topics : { for name in declared.publishers : "${topic} ${name}" => { topic = topic, service = name } }
  ]...)
  subscriptions = merge([
    for topic, declared in var.topics : { for id, name in declared.subscriptions : id => { topic = topic, service = name } }
  ]...)
}

resource "google_service_account" "service" {
  for_each   = local.services
  account_id = "afterword-${each.key}"
}

resource "google_service_account_iam_member" "workload_identity" {
  for_each           = local.services
  service_account_id = google_service_account.service[each.key].name
  role               = "roles/iam.workloadIdentityUser"
  member             = "serviceAccount:${var.project}.svc.id.goog[${var.namespace}/afterword-${each.key}]"
}

# IAM cannot narrow Firestore to some collections, but it can leave out indexes, imports and exports.
resource "google_project_iam_custom_role" "documents" {
  role_id     = "afterwordDocuments"
  title       = "Afterword documents"
  permissions = [for verb in ["create", "delete", "get", "list", "update"] : "datastore.entities.${verb}"]
}

resource "google_project_iam_member" "documents" {
  for_each = local.services
  project  = var.project
  role     = google_project_iam_custom_role.documents.name
  member   = local.members[each.key]
}

resource "google_project_iam_custom_role" "firebase" {
  role_id     = "afterwordFirebase"
  title       = "Afterword pushes and sign-in removal"
  permissions = ["cloudmessaging.messages.create", "firebaseauth.users.delete"]
}

resource "google_project_iam_member" "firebase" {
  project = var.project
  role    = google_project_iam_custom_role.firebase.name
  member  = local.members["privacy"]
}

resource "google_storage_bucket_iam_member" "blobs" {
  for_each = local.blob_users
  bucket   = var.bucket
  role     = "roles/storage.objectUser"
  member   = local.members[each.key]
}

resource "google_storage_bucket_iam_member" "audio" {
  for_each = { for pair in setproduct(var.audio_buckets, local.blob_users) : join(" ", pair) => pair }
  bucket   = each.value[0]
  role     = "roles/storage.objectUser"
  member   = local.members[each.value[1]]
}

# Account deletion lists and deletes these objects, and never reads them.
resource "google_project_iam_custom_role" "delete_objects" {
  role_id     = "afterwordDeleteObjects"
  title       = "Afterword object deletion"
  permissions = ["storage.objects.list", "storage.objects.delete"]
}

resource "google_storage_bucket_iam_member" "deletion_only" {
  for_each = var.deletion_only_buckets
  bucket   = each.key
  role     = google_project_iam_custom_role.delete_objects.name
  member   = local.members["privacy"]
}

resource "google_pubsub_topic" "event" {
  for_each = var.topics
  name     = each.key
}

resource "google_pubsub_topic_iam_member" "publisher" {
  for_each = local.publishers
  topic    = google_pubsub_topic.event[each.value.topic].name
  role     = "roles/pubsub.publisher"
  member   = local.members[each.value.service]
}

# There is no dead-letter topic. A subscriber stores an event that fails as a job, and the job becomes the dead
# letter. So a message goes unacknowledged only while the store is down, and must then wait rather than be diverted.
resource "google_pubsub_subscription" "event" {
  for_each                   = local.subscriptions
  name                       = each.key
  topic                      = google_pubsub_topic.event[each.value.topic].id
  ack_deadline_seconds       = var.topics[each.value.topic].ack_seconds
  message_retention_duration = "604800s"

  expiration_policy {
    ttl = "" # Never.
  }
}

resource "google_pubsub_subscription_iam_member" "subscriber" {
  for_each     = local.subscriptions
  subscription = google_pubsub_subscription.event[each.key].name
  role         = "roles/pubsub.subscriber"
  member       = local.members[each.value.service]
}
