"""DirectoryService."""

from afterword.api.common.v1.owner_pb2 import SURFACE_APP, Owner
from afterword.api.conversations.v1 import directory_service_pb2 as pb
from afterword.api.conversations.v1.directory_service_pb2_grpc import DirectoryServiceServicer
from afterword.common.errors import PermissionDeniedError
from afterword.common.rpc import Context
from afterword.conversations.app import folders, people
from afterword.conversations.app.dependencies import ConversationDependencies


class DirectoryServicer(DirectoryServiceServicer):
    def __init__(self, dependencies: ConversationDependencies) -> None:
        self._dependencies = dependencies

    async def ListFolders(self, request: pb.ListFoldersRequest, context: Context) -> pb.ListFoldersResponse:
        return pb.ListFoldersResponse(folders=await folders.list_folders(self._dependencies, request.owner))

    async def GetFolder(self, request: pb.GetFolderRequest, context: Context) -> pb.GetFolderResponse:
        return pb.GetFolderResponse(
            folder=await folders.get_folder(self._dependencies, request.owner, request.folder_id)
        )

    async def CreateFolder(self, request: pb.CreateFolderRequest, context: Context) -> pb.CreateFolderResponse:
        folder = await folders.create_folder(self._dependencies, _require_app_surface(request.owner), request)
        return pb.CreateFolderResponse(folder=folder)

    async def UpdateFolder(self, request: pb.UpdateFolderRequest, context: Context) -> pb.UpdateFolderResponse:
        folder = await folders.update_folder(self._dependencies, _require_app_surface(request.owner), request)
        return pb.UpdateFolderResponse(folder=folder)

    async def DeleteFolder(self, request: pb.DeleteFolderRequest, context: Context) -> pb.DeleteFolderResponse:
        await folders.delete_folder(
            self._dependencies, _require_app_surface(request.owner), request.folder_id, request.move_to_folder_id
        )
        return pb.DeleteFolderResponse()

    async def ReorderFolders(self, request: pb.ReorderFoldersRequest, context: Context) -> pb.ReorderFoldersResponse:
        await folders.reorder_folders(self._dependencies, _require_app_surface(request.owner), request.folder_ids)
        return pb.ReorderFoldersResponse()

    async def MoveConversation(
        self, request: pb.MoveConversationRequest, context: Context
    ) -> pb.MoveConversationResponse:
        conversation = await folders.move_conversation(
            self._dependencies, _require_app_surface(request.owner), request.conversation_id, request.folder_id
        )
        return pb.MoveConversationResponse(conversation=conversation)

    async def MoveConversations(
        self, request: pb.MoveConversationsRequest, context: Context
    ) -> pb.MoveConversationsResponse:
        moved_count = await folders.move_conversations(
            self._dependencies, _require_app_surface(request.owner), request.conversation_ids, request.folder_id
        )
        return pb.MoveConversationsResponse(moved_count=moved_count)

    async def ListPeople(self, request: pb.ListPeopleRequest, context: Context) -> pb.ListPeopleResponse:
        return pb.ListPeopleResponse(
            people=await people.list_people(self._dependencies, request.owner, request.sample_url_prefix)
        )

    async def GetPerson(self, request: pb.GetPersonRequest, context: Context) -> pb.GetPersonResponse:
        person = await people.get_person(
            self._dependencies, _require_app_surface(request.owner), request.person_id, request.sample_url_prefix
        )
        return pb.GetPersonResponse(person=person)

    async def CreatePerson(self, request: pb.CreatePersonRequest, context: Context) -> pb.CreatePersonResponse:
        person = await people.get_or_create_person(
            self._dependencies, _require_app_surface(request.owner), request.name
        )
        return pb.CreatePersonResponse(person=person)

    async def RenamePerson(self, request: pb.RenamePersonRequest, context: Context) -> pb.RenamePersonResponse:
        await people.rename_person(
            self._dependencies, _require_app_surface(request.owner), request.person_id, request.name
        )
        return pb.RenamePersonResponse()

    async def DeletePerson(self, request: pb.DeletePersonRequest, context: Context) -> pb.DeletePersonResponse:
        await people.delete_person(self._dependencies, _require_app_surface(request.owner), request.person_id)
        return pb.DeletePersonResponse()

    async def ReadSpeechSample(
        self, request: pb.ReadSpeechSampleRequest, context: Context
    ) -> pb.ReadSpeechSampleResponse:
        return pb.ReadSpeechSampleResponse(wav=await people.read_speech_sample(self._dependencies, request.token))


def _require_app_surface(owner: Owner) -> Owner:
    if owner.surface != SURFACE_APP:
        raise PermissionDeniedError("Only the owner's own apps may manage folders and people")
    return owner
