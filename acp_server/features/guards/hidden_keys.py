"""Keeps the model from writing the mask that it sees in a key's place over the key itself."""

from acp_server.core.errors import ToolError
from acp_server.models.keys import MASK
from acp_server.tools.call import Call, CallHook


class HiddenKeyGuard(CallHook):
    """Refuses a call whose arguments hold the mask."""

    async def before(self, call: Call) -> None:
        if MASK in str(call.args):
            raise ToolError(
                "bad_arguments",
                f"{MASK} stands for a key that you are not shown, so a call cannot hold it. "
                "Edit only the text around it, or ask the user to make the change.",
            )
