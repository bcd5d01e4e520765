"""Handlers of the job kinds in `app.job_kinds`."""

from afterword.common.background.jobs import Job
from afterword.privacy.app import deletion, job_kinds, migration
from afterword.privacy.app.dependencies import PrivacyDependencies


async def handle_wipe_account(dependencies: PrivacyDependencies, job: Job) -> None:
    await deletion.wipe_account(dependencies, job.owner)


async def handle_protect_remaining(dependencies: PrivacyDependencies, job: Job) -> None:
    audio_only = bool(job.payload.get(job_kinds.AUDIO_ONLY_KEY))
    await migration.protect_remaining_records(dependencies, job.owner, audio_only=audio_only)
