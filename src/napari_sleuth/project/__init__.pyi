from .project import Project as Project
from .project import open_project as open_project
