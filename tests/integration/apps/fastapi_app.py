"""FastAPI with SQLAlchemy. It never names tpool."""

import os
from typing import Annotated

from fastapi import Depends, FastAPI, HTTPException
from sqlalchemy import create_engine
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column
from sqlalchemy.schema import CreateTable
from support import is_on_tpool


class Base(DeclarativeBase):
    pass


class Note(Base):
    __tablename__ = "notes"
    text: Mapped[str] = mapped_column(primary_key=True)


engine = create_engine(f"sqlite:///{os.environ['DATABASE']}", connect_args={"timeout": 60})
with engine.begin() as connection:  # in one statement, since several processes may start at once
    connection.execute(CreateTable(Note.__table__, if_not_exists=True))
engine.dispose()  # gunicorn forks next
app = FastAPI()


def session():
    with Session(engine) as opened:
        opened.info["on_tpool"] = is_on_tpool()
        yield opened


@app.post("/{text}")
def add(text: str, database: Annotated[Session, Depends(session)]):
    database.add(Note(text=text))
    database.commit()
    return {"on_tpool": is_on_tpool() and database.info["on_tpool"]}


@app.get("/{text}")
def find(text: str, database: Annotated[Session, Depends(session)]):
    if (note := database.get(Note, text)) is None:
        raise HTTPException(404)
    return {"text": note.text, "on_tpool": is_on_tpool()}
