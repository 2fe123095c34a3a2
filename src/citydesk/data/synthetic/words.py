"""The newspaper's places, beats and phrases."""

HOME = "Syracuse, NY, US"
# What a keyword labeller needs: one headline in ten names none of them.
LOCAL_TERMS = (
    *("Syracuse", "Auburn", "Oswego", "Cortland", "Fulton", "Oneida"),
    *("Baldwinsville", "Skaneateles", "Cazenovia", "Manlius", "Camillus", "Cicero"),
)
NONLOCAL_TERMS = (
    *("Washington", "California", "Texas", "Florida", "Chicago", "Hollywood"),
    *("London", "Paris", "Tokyo", "Canada", "Mexico", "Australia"),
)

# A theme runs through all three categories, so a reader who follows schools does so in each.
# For each theme: the URL's first folder, then what its headlines are about.
THEMES = ("schools", "money", "trouble", "power", "outdoors", "health", "shows", "travel")
BEATS = {
    "News": (
        ("news", "school board", "teachers union", "college budget"),
        ("business", "factory deal", "property tax", "housing market"),
        ("crime", "burglary case", "police inquiry", "fraud trial"),
        ("politics", "election race", "council vote", "campaign fund"),
        ("weather", "snow storm", "flood warning", "cold snap"),
        ("news", "hospital merger", "flu outbreak", "clinic plan"),
        ("news", "arena project", "festival permit", "theater rescue"),
        ("auto", "highway repair", "airport upgrade", "bus route"),
    ),
    "Sports": (
        ("highschoolsports", "varsity final", "school wrestling", "junior league"),
        ("sports", "ticket price", "sponsor deal", "coaching contract"),
        ("sports", "doping case", "match ban", "referee dispute"),
        ("basketball", "basketball ranking", "title race", "playoff seeding"),
        ("outdoors", "fishing derby", "ski race", "hunting season"),
        ("sports", "injury report", "charity marathon", "training camp"),
        ("basketball", "basketball showcase", "dunk contest", "rivalry night"),
        ("auto", "speedway opener", "rally stage", "road trip"),
    ),
    "Life & Culture": (
        ("living", "student musical", "library program", "summer camp"),
        ("food", "restaurant opening", "grocery bargain", "brewery sale"),
        ("entertainment", "mystery series", "courtroom drama", "crime podcast"),
        ("entertainment", "political satire", "history exhibit", "award vote"),
        ("outdoors", "garden show", "hiking trail", "lake cruise"),
        ("food", "diet trend", "farmers market", "cooking class"),
        ("entertainment", "concert tour", "film premiere", "comedy night"),
        ("auto", "car show", "pickup review", "weekend getaway"),
    ),
}
PHRASES = (
    *("draws a crowd", "takes a new turn", "divides opinion", "faces delay", "sets a record"),
    *("is back in the spotlight", "raises questions", "gets a second look", "explained"),
    *("in pictures", "surprises many", "nears a decision"),
)
