<?xml version="1.0" encoding="utf-8"?>
<rss version="2.0" xmlns:media="http://search.yahoo.com/mrss/">
<channel>
  <title>The Made-Up Times</title>
  <link>{{ address }}/</link>
  <description>Made up. This is citydesk's demo, and none of these stories happened.</description>
  {% for story in stories[:50] %}
  <item>
    <title>{{ story.title }}</title>
    <link>{{ story.url }}</link>
    <guid isPermaLink="false">{{ story.article_id }}</guid>
    <description>A made-up story.</description>
    <category>{{ story.category }}</category>
    <pubDate>{{ story.published_at | rfc822 }}</pubDate>
    <media:content url="{{ story.image }}" medium="image"/>
  </item>
  {% endfor %}
</channel>
</rss>
