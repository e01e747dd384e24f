"""XML that reaches nothing outside itself, with namespaces dropped."""

import html

from lxml import etree

from backtrail.formats.blocks import tidy


def parse_xml(content: bytes) -> etree._Element:
    parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True)
    try:
        root = etree.fromstring(content.lstrip(), parser)
    except etree.XMLSyntaxError as error:
        raise ValueError(f"not valid XML: {error.msg}") from error
    for node in list(root.iter()):
        if isinstance(node.tag, str):
            node.tag = node.tag.rpartition("}")[2]
            for name in [name for name in node.attrib if isinstance(name, str) and name.startswith("{")]:
                node.set(name.rpartition("}")[2], node.attrib.pop(name, ""))
        else:
            # An entity of the publisher's DTD, which is not fetched. The common ones are HTML's too.
            node.tail = html.unescape(node.text or "") + (node.tail or "")
    etree.strip_elements(root, etree.Entity, with_tail=False)
    return root


def text_of(node: etree._Element | None) -> str:
    return "" if node is None else tidy("".join(map(str, node.itertext())))
